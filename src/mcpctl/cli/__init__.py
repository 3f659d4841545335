import gc

# Start-up allocates a lot and frees little, so collect garbage less often, from the first import on.
gc.set_threshold(50_000)
