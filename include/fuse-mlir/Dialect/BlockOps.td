//===- BlockOps.td - The steps of a block-level kernel -----*- tablegen -*-===//

#ifndef FUSE_DIALECT_BLOCKOPS_TD
#define FUSE_DIALECT_BLOCKOPS_TD

include "fuse-mlir/Dialect/ArgAttrs.td"
include "mlir/Dialect/Vector/IR/VectorAttributes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Fuse_StepOp<string mnemonic, list<Trait> traits = []>
    : Fuse_Op<mnemonic, traits # [HasParent<"KernelOp">]> {
  let hasVerifier = 1;
}

def Fuse_BindShapeOp : Fuse_StepOp<"bind_shape"> {
  let summary = "Require a shape of an input or output";
  let description = [{
    Ties a buffer's dynamic dimensions to the kernel's sizes, and each launch
    checks that they are equal. That simplifies the addresses and the bounds
    checks of a buffer that is accessed only through maps. An access without a
    map does the same by itself.

    ```mlir
    fuse.bind_shape #fuse.input<1> [%n, %m]
    ```
  }];
  let arguments = (ins Fuse_AnyFuseArg:$buffer, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_sizes);
  let assemblyFormat = [{
    $buffer custom<DynamicIndexList>($sizes, $static_sizes) attr-dict
  }];
}

def Fuse_BlockOp : Fuse_StepOp<"block",
    [NoRegionArguments, NoTerminator, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Run a scalar body once for each point of a shape";
  let description = [{
    The body reads and writes FuseArgs and computes with `arith`, `math`,
    `affine.apply`, `scf` and `cf.assert`. A read under an `scf.if` happens only
    where the condition holds, which is how to pad and to concatenate.

    The extents default to the shape of the ref layout, or else to that of the
    first output that the block writes without a map, or else to the shape that
    its reads without a map broadcast to.

    `ref_layout` orders the walk, and `width` caps the elements that a thread
    moves at once. `axis` is the dimension along which those lie: it is walked
    fastest, and a dynamic stride along it is expected to be 1. None of the three
    changes a result, and each may be left to the compiler.

    ```mlir
    fuse.block [%m, 512] ref_layout #fuse.concrete<#fuse.input<0>>
        width 4 axis 1 {
      %x = fuse.read #fuse.input<0, is_ref> : f32
      %e = math.exp %x : f32
      fuse.write %e, #fuse.local<0> : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$extents,
                       OptionalAttr<DenseI64ArrayAttr>:$static_extents,
                       OptionalAttr<Fuse_AnyRefLayout>:$ref_layout,
                       OptionalAttr<I32Attr>:$width,
                       OptionalAttr<I32Attr>:$axis);
  let regions = (region SizedRegion<1>:$region);
  defvar withoutAxis = (ins "ValueRange":$extents,
      "DenseI64ArrayAttr":$staticExtents, "RefLayout":$refLayout,
      "IntegerAttr":$width);
  defvar buildWithoutAxis = [{
    build($_builder, $_state, extents, staticExtents, refLayout, width, nullptr);
  }];
  let builders = [
    OpBuilder<(ins "ArrayRef<OpFoldResult>":$extents)>,
    OpBuilder<withoutAxis, buildWithoutAxis>,
    OpBuilder<!con((ins "TypeRange":$results), withoutAxis), buildWithoutAxis>
  ];
  let useCustomPropertiesEncoding = 1;
  let assemblyFormat = [{
    `` custom<OptionalExtents>($extents, $static_extents)
    (`ref_layout` $ref_layout^)? (`width` $width^)? (`axis` $axis^)?
    attr-dict-with-keyword $region
  }];

  let extraClassDeclaration = [{
    /// The arguments, or the list of sizes, whose shapes broadcast to the
    /// extents when those are left out.
    SmallVector<Attribute> getDefaultShapeSources();
  }];
}

def Fuse_IndexOp : Fuse_Op<"index", [Pure]> {
  let summary = "The current point's coordinate along one dimension";
  let description = [{
    Dimensions are those of the block's extents, whatever the order of the walk.

    ```mlir
    %column = fuse.index 1
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$dimension);
  let results = (outs Index:$result);
  let assemblyFormat = "$dimension attr-dict";
  let hasVerifier = 1;
}

def Fuse_ReadOp : Fuse_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "Read one element of a FuseArg";
  let description = [{
    Without a map, the source has the block's shape or broadcasts to it: it may
    lack leading dimensions and have static dimensions of size 1.

    A map takes the block's coordinates to the source's, for a transpose, a
    slice or a window. Its symbols are any `index` values; one that was computed
    from data makes the read a gather. An element that does not exist is an
    error: of the verifier if the types show it, and of the call otherwise.

    ```mlir
    %x = fuse.read #fuse.input<0> : f32
    %row = fuse.read #fuse.input<1>
        at affine_map<(i, j)[token] -> (token, j)> [%token] : f32
    ```
  }];
  let arguments = (ins Fuse_AnyFuseArg:$source,
                       OptionalAttr<AffineMapAttr>:$map,
                       Variadic<Index>:$symbols);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    custom<Access>($source, $map, $symbols, attr-dict, type($result))
  }];
  let hasVerifier = 1;
}

def Fuse_WriteOp : Fuse_Op<"write",
    [HasParent<"BlockOp">, MemoryEffects<[MemWrite]>]> {
  let summary = "Write one element of an output, or define a local";
  let description = [{
    Without a map, the destination has the block's shape. A map places the block
    within an output, and is checked like that of a read. Several writes may
    share an output if all have maps, but no element may be written twice. After
    a write without a map, an output can be read back like a local.

    ```mlir
    fuse.write %y, #fuse.output<0> at affine_map<(i, j) -> (j, i)> : f32
    ```
  }];
  let arguments = (ins AnyType:$value, Fuse_AnyFuseArg:$dest,
                       OptionalAttr<AffineMapAttr>:$map,
                       Variadic<Index>:$symbols);
  let assemblyFormat = [{
    $value `,` custom<Access>($dest, $map, $symbols, attr-dict, type($value))
  }];
  let hasVerifier = 1;
}

def Fuse_ReduceOp : Fuse_StepOp<"reduce"> {
  let summary = "Reduce inputs or locals over some dimensions";
  let description = [{
    Each result is a local with the sources' shape, but size 1 in `dims`, so a
    later block can read it back without a map. An initial value counts once; it
    is any FuseArg that broadcasts to the result.

    A reduction has a kind, whose identity is the default initial value, or a
    combiner from accumulators and elements to accumulators. A combiner sees the
    elements one by one in row-major order. If it is marked `associative`,
    adjacent runs are combined in parallel, still in that order.

    ```mlir
    fuse.reduce maximumf #fuse.input<0> dims [1] -> #fuse.local<0>

    fuse.reduce #fuse.input<0> init #fuse.literal<0 : i32> dims [1]
        -> #fuse.local<1> {
    ^bb0(%hash: i32, %element: i32):
      ...
      fuse.yield %next : i32
    }
    ```
  }];
  let arguments = (ins OptionalAttr<Vector_CombiningKindAttr>:$kind,
                       UnitAttr:$associative, Fuse_FuseArgList:$sources,
                       OptionalAttr<Fuse_FuseArgList>:$inits,
                       DenseI64ArrayAttr:$dims, Fuse_FuseArgList:$dests);
  let regions = (region MaxSizedRegion<1>:$combiner);
  let assemblyFormat = [{
    (`associative` $associative^)? `` custom<OptionalKind>($kind)
    custom<ArgList>($sources) (`init` custom<ArgList>($inits)^)? `dims` $dims
    `->` custom<ArgList>($dests) attr-dict-with-keyword ($combiner^)?
  }];
}

def Fuse_MatmulOp : Fuse_StepOp<"matmul"> {
  let summary = "Multiply two inputs into a local";
  let description = [{
    Multiplies `[..., M, K]` by `[..., K, N]`, with leading dimensions
    broadcast, and adds `acc` if there is one. The operands are converted to the
    result's element type, integers as signed unless their buffer's type is
    unsigned. Each is an input or a `#fuse.quantized` pair of inputs. The blocks
    that follow are the epilogue. A kernel has at most one matmul.

    ```mlir
    fuse.matmul #fuse.input<0>, #fuse.input<1> acc #fuse.input<2>
        -> #fuse.local<0> : f32
    ```
  }];
  let arguments = (ins AnyAttr:$lhs, AnyAttr:$rhs,
                       OptionalAttr<Fuse_AnyFuseArg>:$acc,
                       Fuse_AnyFuseArg:$dest, TypeAttr:$element_type);
  let assemblyFormat = [{
    $lhs `,` $rhs (`acc` $acc^)? `->`
    custom<TypedArg>($dest, attr-dict, $element_type)
  }];
}

#endif // FUSE_DIALECT_BLOCKOPS_TD
