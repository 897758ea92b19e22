"""Objects by key, in a folder or an S3 bucket. Keys are paths of our own IDs, and hold no patient data."""

import errno
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile

import obstore.exceptions
from obstore.store import S3Store

from foveola.domain.errors import FoveolaError
from foveola.runtime.errors import FullError, MissingError, UnavailableError

PART_BYTES = 32 * 2**20


class Store(ABC):
    """Each method raises `UnavailableError` if the store is down, and `MissingError` for an unknown key."""

    @abstractmethod
    def put(self, key: str, content: bytes | Path, *, durable: bool = True) -> None:
        """Whole or not at all. What has a checksum and can be computed again need not be `durable`."""

    @abstractmethod
    def get(self, key: str) -> bytes: ...

    @abstractmethod
    def download(self, key: str, path: Path) -> None:
        """Without holding the object in memory."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def under(self, prefix: str) -> list[str]:
        """The keys below a prefix, which is a whole number of path segments."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Nothing happens if it is gone already."""

    @abstractmethod
    def delete_under(self, prefix: str) -> None: ...


def open_store(place: str | Path) -> Store:
    if not place:
        raise FoveolaError("set FOVEOLA_STORE to a folder, or to s3://bucket")
    return Bucket(str(place)) if "://" in str(place) else Folder(Path(place))


@contextmanager
def on_disk() -> Iterator[None]:
    """A disk that fails is the installation's fault, and not the scan's."""
    try:
        yield
    except OSError as error:
        kind = FullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else UnavailableError
        raise kind(f"a disk failed: {error.strerror}") from None


class Folder(Store):
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise FoveolaError(f"cannot make the folder {root}: {error.strerror}") from None

    def put(self, key: str, content: bytes | Path, *, durable: bool = True) -> None:
        path = self._path(key)
        with on_disk():
            path.parent.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
                partial = Path(file.name)
            try:
                if isinstance(content, Path):
                    shutil.copyfile(content, partial)
                else:
                    partial.write_bytes(content)
                if durable:
                    _sync(partial)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            for folder in Path(key).parents if durable and os.name == "posix" else ():
                _sync(self.root / folder)

    def get(self, key: str) -> bytes:
        with on_disk():
            try:
                return self._path(key).read_bytes()
            except FileNotFoundError:
                raise MissingError(key) from None

    def download(self, key: str, path: Path) -> None:
        if not self.exists(key):
            raise MissingError(key)
        with on_disk():
            shutil.copyfile(self._path(key), path)

    def exists(self, key: str) -> bool:
        with on_disk():
            return self._path(key).is_file()

    def under(self, prefix: str) -> list[str]:
        with on_disk():
            files = (path for path in self._path(prefix).rglob("[!.]*") if path.is_file())
            return sorted(path.relative_to(self.root).as_posix() for path in files)

    def delete(self, key: str) -> None:
        with on_disk():
            self._path(key).unlink(missing_ok=True)

    def delete_under(self, prefix: str) -> None:
        with on_disk(), suppress(FileNotFoundError):
            shutil.rmtree(self._path(prefix))

    def _path(self, key: str) -> Path:
        if any(part in ("", ".", "..") for part in key.split("/")):
            raise FoveolaError("a key must be a relative path that stays inside the store")
        return self.root / key


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Bucket(Store):
    """The endpoint and the credentials come from the usual AWS_ variables."""

    def __init__(self, url: str) -> None:
        # Signing what is sent has both ends hash it, so that the server notices damage on the way.
        self._s3, self._unsigned = _connect(url, unsigned=False), _connect(url, unsigned=True)

    def put(self, key: str, content: bytes | Path, *, durable: bool = True) -> None:
        with _reaching(key, missing=False):
            (self._s3 if durable else self._unsigned).put(
                key, content, chunk_size=PART_BYTES, max_concurrency=2
            )

    def get(self, key: str) -> bytes:
        with _reaching(key):
            return self._s3.get(key).bytes().to_bytes()

    def download(self, key: str, path: Path) -> None:
        with on_disk(), _reaching(key), path.open("wb") as file:
            file.writelines(self._s3.get(key).stream())

    def exists(self, key: str) -> bool:
        with suppress(MissingError), _reaching(key):
            return bool(self._s3.head(key))
        return False

    def under(self, prefix: str) -> list[str]:
        with _reaching(prefix, missing=False):
            return [found["path"] for page in self._s3.list(prefix) for found in page]

    def delete(self, key: str) -> None:
        with suppress(MissingError), _reaching(key):
            self._s3.delete(key)

    def delete_under(self, prefix: str) -> None:
        with _reaching(prefix, missing=False):
            self._s3.delete(self.under(prefix))  # a thousand a request


def _connect(url: str, *, unsigned: bool) -> S3Store:
    allow_http = os.environ.get("AWS_ALLOW_HTTP", "").lower() == "true"
    try:
        return S3Store.from_url(
            url,
            unsigned_payload=unsigned,
            client_options={"timeout": "1h", "read_timeout": "120s", "allow_http": allow_http},
            # Jobs are tried again anyway, and an upload should fail fast.
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
        )
    except (obstore.exceptions.BaseError, ValueError):
        raise FoveolaError("FOVEOLA_STORE must be a folder, or s3://bucket") from None


@contextmanager
def _reaching(key: str, *, missing: bool = True) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise (MissingError(key) if missing else UnavailableError("the bucket does not exist")) from None
    except obstore.exceptions.BaseError as error:
        cause = str(error).partition("\n")[0][:300]
        raise UnavailableError(f"the object store failed: {cause}") from None
