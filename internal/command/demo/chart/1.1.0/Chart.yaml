apiVersion: v2
name: notes
version: 1.1.0
