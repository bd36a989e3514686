"""Read the bills that are passed to `report --costs`."""
