"""What Scaleway offers and allows: catalog, prices, quota, stock and live pools."""
