add_fuse_passes(FuseHost)
