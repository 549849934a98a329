tag: "2.0.0"
cache: false
