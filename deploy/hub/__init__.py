"""One journal and one dashboard for all the devices of a site."""
