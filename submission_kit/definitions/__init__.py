"""A run is data: `runs/*.toml`, read into typed, frozen definitions."""
