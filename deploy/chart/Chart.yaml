apiVersion: v2
name: nacre
description: An OpenShell-compatible sandbox gateway, whose sandboxes are pods
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
