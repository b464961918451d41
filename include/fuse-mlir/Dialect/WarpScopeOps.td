//===- WarpScopeOps.td - Warps with different jobs ---------*- tablegen -*-===//

#ifndef FUSE_DIALECT_WARPSCOPEOPS_TD
#define FUSE_DIALECT_WARPSCOPEOPS_TD

include "fuse-mlir/Dialect/TileTypes.td"

def Fuse_WarpSpecializeOp : Fuse_Op<"warp_specialize",
    [NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "Split the kernel's warps into scopes that run side by side";
  let description = [{
    Ends a kernel, and holds only `fuse.warp_scope`s. These take the kernel's
    warps in order, and all of them. They see what the kernel did before, but
    among themselves only mbarriers order them.

    ```mlir
    fuse.warp_specialize {
      fuse.warp_scope warps 4 registers 40 { ... }
      fuse.warp_scope warps 8 registers 232 { ... }
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
  let extraClassDeclaration = [{
    /// The registers of each thread before any scope changes their number.
    int64_t getInitialRegisters();
  }];
  let hasRegionVerifier = 1;
}

// It declares no effects, since even an idle scope must keep its warps.
def Fuse_WarpScopeOp : Fuse_Op<"warp_scope",
    [HasParent<"WarpSpecializeOp">, NoRegionArguments, NoTerminator,
     SingleBlock]> {
  let summary = "The job of some of a kernel's warps";
  let description = [{
    Layouts and barriers inside are those of these warps alone. Scalars and
    buffers from outside can be used, but no tiles.

    `registers` is how many each thread may use, a multiple of 8 from 24 to 256.
    It needs whole warpgroups, and what one scope takes another must give up.

    ```mlir
    fuse.warp_scope warps 4 registers 40 { ... }
    ```
  }];
  let arguments = (ins
    ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<32>]>:$warps,
    OptionalAttr<ConfinedAttr<I32Attr, [IntMinValue<24>,
                                        IntMaxValue<256>]>>:$registers);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `warps` $warps (`registers` $registers^)? attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    /// Its place among the scopes, from 0.
    int64_t getIndex();
    int64_t getFirstWarp();
  }];
  let hasVerifier = 1;
}

#endif // FUSE_DIALECT_WARPSCOPEOPS_TD
