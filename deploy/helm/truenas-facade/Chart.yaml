apiVersion: v2
name: truenas-facade
description: A small, typed, read-only HTTP API in front of TrueNAS
type: application
version: 1.2.0
kubeVersion: ">=1.25.0-0"
