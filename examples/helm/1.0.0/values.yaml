tag: "1.0.0"
cache: false
