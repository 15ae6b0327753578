"""Training the guess of which way is up. Level panoramas need no labels: turning one gives its own answer."""
