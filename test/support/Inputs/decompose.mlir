// Upstream's lowering to loops does not know linalg.softmax or linalg.pack.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.softmax"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.foreach %ops : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %0 = transform.structured.decompose_interface %op : (!transform.any_op) -> !transform.any_op
    }
    %packs = transform.structured.match ops{["linalg.pack"]} in %root
        : (!transform.any_op) -> !transform.op<"linalg.pack">
    transform.foreach %packs : !transform.op<"linalg.pack"> {
    ^bb0(%op: !transform.op<"linalg.pack">):
      %0:3 = transform.structured.lower_pack %op {lowerPadLikeWithInsertSlice = false}
          : (!transform.op<"linalg.pack">) -> (!transform.op<"tensor.pad">,
              !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
    }
    transform.yield
  }
}
