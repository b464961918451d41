// RUN: fuse-opt %s --fuse-infer-ref-layout=remarks --verify-diagnostics | FileCheck %s

!rows = memref<64x64xf16>
!columns = memref<64x64xf16, strided<[1, 64]>>

// CHECK-LABEL: @most_bytes_choose_the_order
//  CHECK-SAME:     index_bits 32
//       CHECK: fuse.block ref_layout #fuse.concrete<#fuse.input<1>> width 8
//  CHECK-NEXT:   #fuse.input<0> :
//  CHECK-NEXT:   #fuse.input<1, is_ref> :
//       CHECK:   #fuse.output<0, same_as_ref> :
// expected-remark @below {{takes 32-bit indices, since none exceeds}}
fuse.kernel @most_bytes_choose_the_order inputs(!rows, !columns) outputs(!columns) {
  // expected-remark @below {{walks in the order of #fuse.input<1>, which leaves 33% of the bytes against the grain}}
  // expected-remark @below {{moves up to 8 element(s) at once: that is 16 bytes of f16, the narrowest element}}
  fuse.block {
    %a = fuse.read #fuse.input<0> : f16
    // expected-remark @below {{has the hint 'is_ref', since it is the ref layout}}
    %b = fuse.read #fuse.input<1> : f16
    %sum = arith.addf %a, %b : f16
    // expected-remark @below {{has the hint 'same_as_ref', since it has the shape and the strides}}
    fuse.write %sum, #fuse.output<0> : f16
  }
}

// CHECK-LABEL: @the_authors_choices_stay
//  CHECK-SAME:     index_bits 64
//       CHECK: fuse.block ref_layout #fuse.concrete<#fuse.output<0>> width 2
//  CHECK-NEXT:   #fuse.input<0> :
//  CHECK-NEXT:   #fuse.output<0, is_ref> :
fuse.kernel @the_authors_choices_stay inputs(!rows) outputs(!columns) index_bits 64 {
  fuse.block ref_layout #fuse.concrete<#fuse.output<0>> width 2 {
    %a = fuse.read #fuse.input<0> : f16
    fuse.write %a, #fuse.output<0, is_ref> : f16
  }
}

// CHECK-LABEL: @hints_without_a_layout_are_inferred_again
//       CHECK: fuse.block ref_layout #fuse.concrete<#fuse.input<0>>
//  CHECK-NEXT:   #fuse.input<0, is_ref> :
//  CHECK-NEXT:   #fuse.output<0, same_as_ref> :
fuse.kernel @hints_without_a_layout_are_inferred_again inputs(!rows) outputs(!rows) index_bits 32 {
  // expected-remark @below {{walks in the order of #fuse.input<0>, which leaves 0%}}
  fuse.block width 4 {
    // expected-remark @below {{'is_ref'}}
    %a = fuse.read #fuse.input<0> : f16
    // expected-remark @below {{'same_as_ref'}}
    fuse.write %a, #fuse.output<0, is_ref> : f16
  }
}

// CHECK-LABEL: @an_axis_picks_the_order
//       CHECK: fuse.block ref_layout #fuse.concrete<#fuse.output<0>> width 8 axis 0
fuse.kernel @an_axis_picks_the_order inputs(!rows) outputs(!columns) index_bits 32 {
  // expected-remark @below {{walks in the order of #fuse.output<0>, which leaves 50%}}
  // expected-remark @below {{moves up to 8}}
  fuse.block axis 0 {
    %a = fuse.read #fuse.input<0> : f16
    // expected-remark @below {{'is_ref'}}
    fuse.write %a, #fuse.output<0> : f16
  }
}

// CHECK-LABEL: @far_apart
//  CHECK-SAME:     index_bits 64
//       CHECK: width 1 {
// expected-remark @below {{takes 64-bit indices, since they may reach 4294967296}}
fuse.kernel @far_apart outputs(memref<4096xf32, strided<[1048576]>>) {
  // expected-remark @below {{moves up to 1 element(s) at once: no access has its neighbours next to it}}
  fuse.block ref_layout #fuse.virtual<[4096]> {
    %one = arith.constant 1.0 : f32
    fuse.write %one, #fuse.output<0> : f32
  }
}

// CHECK-LABEL: @dynamic_sizes_leave_the_indices_to_the_launch
//   CHECK-NOT: index_bits
//       CHECK: fuse.block
// expected-remark @below {{and 64-bit ones otherwise; they reach about 3 * output0.shape[0]}}
fuse.kernel @dynamic_sizes_leave_the_indices_to_the_launch outputs(memref<?x3xf32>) {
  fuse.block ref_layout #fuse.concrete<#fuse.output<0>> width 1 {
    %one = arith.constant 1.0 : f32
    fuse.write %one, #fuse.output<0, is_ref> : f32
  }
}
