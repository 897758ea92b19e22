import pytest
import torch

from foveola.lab.training.components import learn_components
from foveola.model.statistical.components import Components

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(scope="module")
def arc():
    """Half a circle, turned into ten dimensions: one nonlinear component, or two linear ones."""
    angle = torch.linspace(0, torch.pi, 200)
    axes = torch.linalg.qr(torch.randn(10, 2, generator=torch.Generator().manual_seed(1))).Q
    return 5 + torch.stack([angle.cos(), angle.sin()], dim=1) @ axes.T


def learn(data, *, count, hidden):
    return learn_components(data, count=count, hidden=hidden, generator=torch.Generator().manual_seed(0))


def rms(values):
    return values.square().mean().sqrt().item()


def test_one_nonlinear_component_follows_a_curve_that_a_linear_one_cannot(arc):
    linear, nonlinear = (learn(arc, count=1, hidden=hidden) for hidden in (0, 8))
    straight, curved = (rms(model.generate(codes) - arc) for model, codes in (linear, nonlinear))
    assert curved < straight / 4


def test_without_hidden_units_it_is_ordinary_pca():
    data = torch.randn(100, 6, generator=torch.Generator().manual_seed(2)) * torch.arange(1.0, 7)
    model, codes = learn(data, count=2, hidden=0)
    left = torch.linalg.svdvals(data - data.mean(dim=0))[2:]
    assert (model.generate(codes) - data).norm().item() == pytest.approx(left.norm().item(), rel=0.005)


def test_missing_values_are_recovered(arc):
    missing = torch.rand(arc.shape, generator=torch.Generator().manual_seed(3)) < 0.4
    model, codes = learn(arc.masked_fill(missing, torch.nan), count=1, hidden=8)
    assert (model.generate(codes) - arc)[missing].abs().mean() < (arc - arc.mean(dim=0)).abs().mean() / 8


def test_codes_have_a_mean_of_zero_and_an_sd_of_one(arc):
    _, codes = learn(arc, count=2, hidden=4)
    torch.testing.assert_close(codes.mean(dim=0), torch.zeros(2), atol=1e-4, rtol=0)
    torch.testing.assert_close(codes.std(dim=0, correction=0), torch.ones(2))


def test_identical_examples_give_their_value_back():
    data = torch.arange(5.0).repeat(20, 1)
    model, codes = learn(data, count=2, hidden=4)
    torch.testing.assert_close(model.generate(codes), data, atol=1e-3, rtol=0)


def test_slopes_are_the_derivative_and_survive_storage(arc):
    model, codes = learn(arc, count=2, hidden=4)
    expected = torch.autograd.functional.jacobian(model.generate, codes[7]).T
    torch.testing.assert_close(Components.load(model.tensors()).slopes(codes[7]), expected)
