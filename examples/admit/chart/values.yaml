image: registry.example.com/shop/cache:7
runAsUser: 1001
