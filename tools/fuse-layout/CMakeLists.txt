add_fuse_tool(fuse-layout fuse-layout.cpp LINK FuseDialect FuseTarget)
