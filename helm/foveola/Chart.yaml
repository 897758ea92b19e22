apiVersion: v2
name: foveola
description: Retinal layer thickness and its change over time, from macular OCT
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
