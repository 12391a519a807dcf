"""The policies' networks, apart from the algorithms that train them."""
