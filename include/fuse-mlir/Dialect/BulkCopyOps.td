//===- BulkCopyOps.td - TMA, and mbarriers -----------------*- tablegen -*-===//
//
// An mbarrier is an element of a shared buffer of i64. Its ops count as reading
// that buffer, so that the only barrier for them is the one after its `init`.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_BULKCOPYOPS_TD
#define FUSE_DIALECT_BULKCOPYOPS_TD

include "fuse-mlir/Dialect/AsyncCopyOps.td"

def Fuse_MBarriers : MemRefRankOf<[I64], [1]>;

class Fuse_MBarrierUserOp<string mnemonic, list<Trait> traits = []>
    : Fuse_Op<mnemonic, !listconcat(traits, [MemoryEffects<[MemWrite]>])> {
  let hasVerifier = 1;
}

def Fuse_MBarrierInitOp : Fuse_Op<"mbarrier_init"> {
  let summary = "Make a shared buffer's elements mbarriers";
  let description = [{
    Each then goes through phases, numbered from 0, and `arrivals` arrivals end
    a phase. This happens once, directly in the kernel's body.

    ```mlir
    fuse.mbarrier_init %full arrivals 2
        : memref<4xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins
    Arg<Fuse_MBarriers, "a shared buffer", [MemWrite]>:$mbarriers,
    ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<64>]>:$arrivals);
  let assemblyFormat = [{
    $mbarriers `arrivals` $arrivals attr-dict `:` type($mbarriers)
  }];
  let hasVerifier = 1;
}

def Fuse_MBarrierArriveOp : Fuse_MBarrierUserOp<"mbarrier_arrive"> {
  let summary = "Arrive at an mbarrier";
  let description = [{
    One arrival, once all warps of the scope have come here. None waits.

    ```mlir
    fuse.mbarrier_arrive %empty[%stage]
        : memref<4xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins Arg<Fuse_MBarriers, "", [MemRead]>:$mbarriers,
                       Index:$index);
  let assemblyFormat = [{
    $mbarriers `[` $index `]` attr-dict `:` type($mbarriers)
  }];
}

def Fuse_MBarrierWaitOp : Fuse_MBarrierUserOp<"mbarrier_wait"> {
  let summary = "Wait for a phase of an mbarrier to end";
  let description = [{
    Afterwards the scope sees what those who arrived did before. Only the
    parity of `phase` counts, so it must be the current phase or the one before.
    Phase -1 has ended from the start.

    ```mlir
    fuse.mbarrier_wait %full[%stage] phase %lap
        : memref<4xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins Arg<Fuse_MBarriers, "", [MemRead]>:$mbarriers,
                       Index:$index, Index:$phase);
  let assemblyFormat = [{
    $mbarriers `[` $index `]` `phase` $phase attr-dict `:` type($mbarriers)
  }];
}

defvar Fuse_BulkCopyArguments = (ins
  Arg<AnyStridedMemRef, "the buffer to read", [MemRead]>:$source,
  Arg<Variadic<Index>, "where the window starts there">:$sourceOffsets,
  Arg<AnyStridedMemRef, "the buffer to write", [MemWrite]>:$dest,
  Arg<Variadic<Index>, "where the window starts there">:$destOffsets,
  Arg<DenseI64ArrayAttr, "the window's rows and columns">:$shape);

defvar Fuse_BulkCopyFormat = [{
  $source `[` $sourceOffsets `]` `to` $dest `[` $destOffsets `]` `shape` $shape
}];

def Fuse_TmaLoadOp
    : Fuse_MBarrierUserOp<"tma_load", [AttrSizedOperandSegments]> {
  let summary = "Start to copy a window from global to shared memory by TMA";
  let description = [{
    What lies outside the source becomes zero. When all has landed, that is one
    arrival at the mbarrier. The compiler places no barriers for the copy, and
    the destination shares its bytes with no other buffer.

    The source is an argument of the kernel that it does not write, of rank 2 to
    5. Its last stride is 1, and its others, its offset and the window's first
    column are multiples of 16 bytes. Offsets fit 32 bits. The destination is
    swizzled, and the window is whole panels of it by a multiple of 8 rows, up
    to 256. The launch makes the tensor map.

    The source may also be a `memref.reinterpret_cast` of such an argument, if
    its other operands are arguments too. Only TMA can use that view.

    ```mlir
    fuse.tma_load %a[%row, %k] to %ring[%stage, %c0, %c0] shape [128, 64]
        arrive %full[%stage] : memref<?x?xf16> to !ring, !mbarriers
    ```
  }];
  let arguments = !con(Fuse_BulkCopyArguments,
    (ins Arg<Fuse_MBarriers, "", [MemRead]>:$mbarriers, Index:$index));
  let assemblyFormat = !strconcat(Fuse_BulkCopyFormat, [{
    `arrive` $mbarriers `[` $index `]` attr-dict
    `:` type($source) `to` type($dest) `,` type($mbarriers)
  }]);
}

def Fuse_TmaStoreOp : Fuse_Op<"tma_store", [AttrSizedOperandSegments]> {
  let summary = "Start to copy a window from shared to global memory by TMA";
  let description = [{
    The counterpart of `fuse.tma_load`. What lies outside the destination is
    dropped, except that a row is written up to the next multiple of 16 bytes.
    The kernel accesses the destination in no other way, and stores no element
    twice.

    ```mlir
    fuse.tma_store %staged[%c0, %c0] to %c[%row, %column] shape [128, 64]
        : !staged to memref<?x?xf16>
    ```
  }];
  let arguments = Fuse_BulkCopyArguments;
  let assemblyFormat = !strconcat(Fuse_BulkCopyFormat, [{
    attr-dict `:` type($source) `to` type($dest)
  }]);
  let hasVerifier = 1;
}

def Fuse_TmaWaitOp : Fuse_WaitOp<"tma_wait"> {
  let summary = "Wait until stores by TMA have read their sources";
  let description = [{
    Covers all of the scope's `fuse.tma_store`s but the newest `keep`. The end
    of a scope implies this.

    ```mlir
    fuse.tma_wait keep 1
    ```
  }];
}

def Fuse_ProxyFenceOp : Fuse_Op<"proxy_fence"> {
  let summary = "Show earlier writes of shared memory to TMA and wgmma";
  let description = [{
    Those units see a thread's writes only if it has passed this fence since.
    `fuse-place-barriers` inserts these.

    ```mlir
    fuse.proxy_fence
    ```
  }];
  let assemblyFormat = "attr-dict";
}

#endif // FUSE_DIALECT_BULKCOPYOPS_TD
