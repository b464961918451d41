// RUN: fuse-opt %s --fuse-infer-ref-layout=remarks --verify-diagnostics | FileCheck %s

!rows = memref<64x64xf16>
!columns = memref<64x64xf16, strided<[1, 64]>>

// CHECK-LABEL: @most_bytes_choose_the_order
//       CHECK: fuse.block ref_layout #fuse.concrete<#fuse.input<1>> width 8
//  CHECK-NEXT:   #fuse.input<0> :
//  CHECK-NEXT:   #fuse.input<1, is_ref> :
//       CHECK:   #fuse.output<0, same_as_ref> :
fuse.kernel @most_bytes_choose_the_order inputs(!rows, !columns) outputs(!columns) {
  // expected-remark @below {{walks in the order of #fuse.input<1>, which leaves 33% of the bytes against the grain}}
  // expected-remark @below {{moves up to 8 element(s) at once}}
  fuse.block {
    %a = fuse.read #fuse.input<0> : f16
    %b = fuse.read #fuse.input<1> : f16
    %sum = arith.addf %a, %b : f16
    fuse.write %sum, #fuse.output<0> : f16
  }
}

// CHECK-LABEL: @the_authors_choices_stay
//       CHECK: fuse.block ref_layout #fuse.concrete<#fuse.output<0>> width 2
//  CHECK-NEXT:   #fuse.input<0> :
//  CHECK-NEXT:   #fuse.output<0, is_ref> :
fuse.kernel @the_authors_choices_stay inputs(!rows) outputs(!columns) {
  fuse.block ref_layout #fuse.concrete<#fuse.output<0>> width 2 {
    %a = fuse.read #fuse.input<0> : f16
    fuse.write %a, #fuse.output<0> : f16
  }
}

// CHECK-LABEL: @hints_without_a_layout_are_inferred_again
//       CHECK: fuse.block ref_layout #fuse.concrete<#fuse.input<0>>
//  CHECK-NEXT:   #fuse.input<0, is_ref> :
//  CHECK-NEXT:   #fuse.output<0, same_as_ref> :
fuse.kernel @hints_without_a_layout_are_inferred_again inputs(!rows) outputs(!rows) {
  // expected-remark @below {{walks in the order of #fuse.input<0>, which leaves 0%}}
  fuse.block width 4 {
    %a = fuse.read #fuse.input<0> : f16
    fuse.write %a, #fuse.output<0, is_ref> : f16
  }
}
