add_fuse_tablegen(FuseDialect.td
  FuseDialect.h.inc "-gen-dialect-decls -dialect=fuse"
  FuseDialect.cpp.inc "-gen-dialect-defs -dialect=fuse")

add_fuse_tablegen(ArgAttrs.td
  FuseAttrInterfaces.h.inc -gen-attr-interface-decls
  FuseAttrInterfaces.cpp.inc -gen-attr-interface-defs)

add_fuse_tablegen(FuseAttrs.td
  FuseEnums.h.inc -gen-enum-decls
  FuseEnums.cpp.inc -gen-enum-defs
  FuseAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=fuse"
  FuseAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=fuse")

foreach(family KernelOps BlockOps TileOps)
  add_fuse_tablegen(${family}.td ${family}.h.inc -gen-op-decls
                                 ${family}.cpp.inc -gen-op-defs)
endforeach()

add_fuse_tablegen(WarpgroupOps.td
  FuseTypes.h.inc "-gen-typedef-decls -typedefs-dialect=fuse"
  FuseTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=fuse")
