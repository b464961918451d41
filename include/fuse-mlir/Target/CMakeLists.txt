add_fuse_passes(FuseTarget)
