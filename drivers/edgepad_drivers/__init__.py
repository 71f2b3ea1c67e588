"""Camera drivers, one adapter a sensor."""
