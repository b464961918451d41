add_fuse_passes(FuseToGPU)
