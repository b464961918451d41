add_fuse_passes(FuseFusion)
