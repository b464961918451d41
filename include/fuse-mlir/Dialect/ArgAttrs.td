//===- ArgAttrs.td - FuseArg and RefLayout -----------------*- tablegen -*-===//
//
// A FuseArg names where a block-level value lives; a RefLayout gives the order
// in which a block walks its elements. Both nest freely here. What may wrap
// what is checked by the ops, which have a location to report.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_ARGATTRS_TD
#define FUSE_DIALECT_ARGATTRS_TD

include "fuse-mlir/Dialect/FuseDialect.td"
include "mlir/IR/EnumAttr.td"

def Fuse_LayoutHint : I32Enum<"LayoutHint",
    "how an argument's memory order relates to the block's ref layout", [
      I32EnumCase<"Unknown", 0, "unknown">,
      I32EnumCase<"SameAsRef", 1, "same_as_ref">,
      I32EnumCase<"IsRef", 2, "is_ref">]> {
  let cppNamespace = "::mlir::fuse";
}

def Fuse_FuseArg : AttrInterface<"FuseArg"> {
  let cppNamespace = "::mlir::fuse";
  let description = "Names where a block-level value lives.";
  let methods = [
    InterfaceMethod<"The kind with its article, for diagnostics.",
                    "::llvm::StringRef", "describeKind">
  ];
}

def Fuse_RefLayout : AttrInterface<"RefLayout"> {
  let cppNamespace = "::mlir::fuse";
  let description = "The order in which a block walks its elements.";
}

def Fuse_Position : AttrParameter<"unsigned", "counted from 0">;
def Fuse_ViewedInput : AttrParameter<"FuseArg", "an input">;

class Fuse_ArgAttr<string name, string mnemonic, string kind>
    : Fuse_Attr<name, mnemonic, [Fuse_FuseArg]> {
  let extraClassDeclaration =
      "::llvm::StringRef describeKind() const { return \"" # kind # "\"; }";
}

class Fuse_BufferArgAttr<string name, string mnemonic>
    : Fuse_ArgAttr<name, mnemonic, "an " # mnemonic> {
  let parameters = (ins Fuse_Position:$position,
      DefaultValuedParameter<"LayoutHint", "LayoutHint::Unknown",
                             "its relation to the ref layout">:$hint);
  let builders = [AttrBuilder<(ins "unsigned":$position), [{
    return $_get($_ctxt, position, LayoutHint::Unknown);
  }]>];
  let assemblyFormat = "`<` $position (`,` $hint^)? `>`";
}

class Fuse_PositionArgAttr<string name, string mnemonic, string kind>
    : Fuse_ArgAttr<name, mnemonic, kind> {
  let parameters = (ins Fuse_Position:$position);
  let assemblyFormat = "`<` $position `>`";
}

def Fuse_InputAttr : Fuse_BufferArgAttr<"Input", "input"> {
  let summary = "One of the kernel's inputs";
  let description = [{
    `#fuse.input<0>` is the first of them. A hint may follow, as in
    `#fuse.input<0, is_ref>`: `is_ref` if it is the block's concrete ref layout,
    `same_as_ref` if it has that layout's shape and strides, or `unknown`.
  }];
}

def Fuse_OutputAttr : Fuse_BufferArgAttr<"Output", "output"> {
  let summary = "One of the kernel's outputs";
  let description = [{
    `#fuse.output<0>` is the first of them, and takes the same hints as an
    input. Once a block has written it without a map, it can be read like a
    local.
  }];
}

def Fuse_LocalAttr : Fuse_PositionArgAttr<"Local", "local", "a local"> {
  let summary = "A value passed between steps";
  let description = [{
    `#fuse.local<0>` is written once, by one step, which gives it its shape and
    element type. It stays in registers, unless it is the result of a reduction
    or a matmul that costs less in an earlier launch, which stores it.
  }];
}

def Fuse_ScalarAttr : Fuse_PositionArgAttr<"Scalar", "scalar", "a scalar"> {
  let summary = "One of the kernel's scalars";
  let description = [{
    `#fuse.scalar<0>` is the first of them. The launch gives its value, which is
    the same at every point.
  }];
}

def Fuse_ScalarShapeAttr
    : Fuse_PositionArgAttr<"ScalarShape", "scalar_shape", "a scalar shape"> {
  let summary = "One of the kernel's sizes, an `index`";
  let description = [{
    `#fuse.scalar_shape<0>` is the first of them. It can be read like a scalar,
    or be a size of a reshaped view or of a virtual ref layout.
  }];
}

def Fuse_LiteralAttr : Fuse_ArgAttr<"Literal", "literal", "a literal"> {
  let summary = "A constant";
  let description = [{
    `#fuse.literal<0.5 : f32>` has that value at every point. It is an integer
    or a float of a type that a kernel can compute with.
  }];
  let parameters = (ins AttrParameter<"::mlir::TypedAttr", "a number">:$value);
  let assemblyFormat = "`<` $value `>`";
}

def Fuse_ReshapedAttr
    : Fuse_ArgAttr<"Reshaped", "reshaped", "a reshaped view"> {
  let summary = "An input's elements, in row-major order, under another shape";
  let description = [{
    `#fuse.reshaped<#fuse.input<0>, [#fuse.scalar_shape<0>, 64]>`. Each size is
    an integer or a scalar shape.
  }];
  let parameters = (ins Fuse_ViewedInput:$source,
      AttrParameter<"::mlir::ArrayAttr", "the new sizes">:$shape);
  let assemblyFormat = "`<` $source `,` $shape `>`";
}

def Fuse_SwapDimsAttr
    : Fuse_ArgAttr<"SwapDims", "swap_dims", "a swapped view"> {
  let summary = "An input with two dimensions exchanged";
  let description = [{
    `#fuse.swap_dims<#fuse.input<0>, 0, 1>` is the transpose of a matrix. It
    moves no data, and can only be read.
  }];
  let parameters = (ins Fuse_ViewedInput:$source,
      AttrParameter<"unsigned", "one dimension">:$first,
      AttrParameter<"unsigned", "the other">:$second);
  let assemblyFormat = "`<` $source `,` $first `,` $second `>`";
}

def Fuse_QuantizedAttr : Fuse_Attr<"Quantized", "quantized"> {
  let summary = "A matmul operand stored as small integers and scales";
  let description = [{
    `data` holds signed values of `bits` bits (8, 4 or 2), packed into 32-bit
    words along `packed_dim` with the first in the low bits. `scales` holds one
    factor for each `block` of values, or a single one if there is no `block`.

    ```mlir
    #fuse.quantized<#fuse.input<1>, scales = #fuse.input<2>, bits = 4,
                    packed_dim = 0, block = [32, 1]>
    ```
  }];
  let parameters = (ins
      AttrParameter<"FuseArg", "an input of i32 words">:$data,
      AttrParameter<"FuseArg", "an input of floats">:$scales,
      AttrParameter<"unsigned", "of each value">:$bits,
      AttrParameter<"unsigned", "the dimension that words hold">:$packedDim,
      OptionalArrayRefParameter<"int64_t",
                                "the values that share a scale">:$block);
  let assemblyFormat = [{
    `<` $data `,` `scales` `=` $scales `,` `bits` `=` $bits `,`
    `packed_dim` `=` $packedDim (`,` `block` `=` ` ` `[` $block^ `]`)? `>`
  }];
}

def Fuse_ConcreteAttr : Fuse_Attr<"Concrete", "concrete", [Fuse_RefLayout]> {
  let summary = "Walk in the memory order of one input or output";
  let description = [{
    With `#fuse.concrete<#fuse.input<0>>`, neighbouring threads take the points
    that are neighbours in that buffer. No other kind of FuseArg has a memory
    order.
  }];
  let parameters = (ins AttrParameter<"FuseArg", "an input or an output">:$arg);
  let assemblyFormat = "`<` $arg `>`";
}

def Fuse_VirtualAttr : Fuse_Attr<"Virtual", "virtual", [Fuse_RefLayout]> {
  let summary = "Walk a shape in row-major order, whatever memory does";
  let description = [{
    The shape is that of an input, of a reshaped or swapped view, or a list of
    integers and scalar shapes:

    ```mlir
    #fuse.virtual<#fuse.swap_dims<#fuse.input<0>, 0, 1>>
    #fuse.virtual<[#fuse.scalar_shape<0>, 64]>
    ```
  }];
  let parameters = (ins
      AttrParameter<"::mlir::Attribute", "a FuseArg or a list of sizes">:$shape);
  let assemblyFormat = "`<` $shape `>`";
}

def Fuse_AnyFuseArg
    : Attr<CPred<"::llvm::isa<::mlir::fuse::FuseArg>($_self)">, "a FuseArg"> {
  let storageType = "::mlir::fuse::FuseArg";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}

def Fuse_FuseArgList
    : TypedArrayAttrBase<Fuse_AnyFuseArg, "a list of FuseArgs">;

def Fuse_AnyRefLayout
    : Attr<CPred<"::llvm::isa<::mlir::fuse::RefLayout>($_self)">,
           "a RefLayout"> {
  let storageType = "::mlir::fuse::RefLayout";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}

#endif // FUSE_DIALECT_ARGATTRS_TD
