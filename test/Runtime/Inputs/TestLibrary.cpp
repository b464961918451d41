//===- TestLibrary.cpp - A compiled library, written by hand --------------===//
//
// It lets the runtime and fuse-run be tested without the compiler.
//
//===----------------------------------------------------------------------===//

#include "TestLibrary.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace {

//===----------------------------------------------------------------------===//
// @scale
//===----------------------------------------------------------------------===//

// One block of four threads per row: out = in * factor + bias.
constexpr char ptx[] = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry scale_rows(.param .u64 in, .param .u64 bias, .param .u64 out,
                           .param .u64 flags, .param .f32 factor) {
  .reg .pred %p;
  .reg .b16 %one;
  .reg .b32 %row, %column, %index;
  .reg .b64 %address, %offset;
  .reg .f32 %x, %y;
  mov.u32 %row, %ctaid.x;
  mov.u32 %column, %tid.x;
  mad.lo.u32 %index, %row, 4, %column;
  ld.param.u64 %address, [bias];
  mad.wide.u32 %address, %column, 4, %address;
  ld.global.f32 %y, [%address];
  mul.wide.u32 %offset, %index, 4;
  ld.param.u64 %address, [in];
  add.u64 %address, %address, %offset;
  ld.global.f32 %x, [%address];
  setp.nan.f32 %p, %x, %x;
  ld.param.u64 %address, [flags];
  mov.b16 %one, 1;
  @%p st.global.u8 [%address+1], %one;
  .reg .f32 %factor;
  ld.param.f32 %factor, [factor];
  fma.rn.f32 %x, %x, %factor, %y;
  ld.param.u64 %address, [out];
  add.u64 %address, %address, %offset;
  st.global.f32 [%address], %x;
  ret;
})";

struct Container {
  FuseModule head;
  char cubin[8];
  char kernels[sizeof "scale_rows"];
  std::array<char, sizeof ptx> text;
};

constexpr Container container = {
    {FUSE_MODULE_MAGIC,
     FUSE_ABI_VERSION,
     {offsetof(Container, cubin), sizeof Container::cubin},
     {offsetof(Container, text), sizeof ptx},
     {offsetof(Container, kernels), sizeof Container::kernels}},
    "\177ELF",
    "scale_rows",
    std::to_array(ptx)};

constexpr float bias[] = {10, 20, 30, 40};

int32_t getScaleShapes(const FuseValue *arguments, int64_t *sizes,
                       int64_t *workspaceBytes) {
  std::copy_n(arguments[0].sizes, 2, sizes);
  *workspaceBytes = test::scaleWorkspaceBytes;
  return arguments[0].sizes[0] == 13 ? 1 : 0;
}

int32_t scale(const FuseValue *arguments, const FuseValue *results,
              void *workspace, void *stream) {
  void *in = arguments[0].data, *out = results[0].data;
  void *deviceBias = fuseGetConstant(bias, sizeof bias);
  // NOLINTNEXTLINE(bugprone-multi-level-implicit-pointer-conversion)
  void *parameters[] = {&in, &deviceBias, &out, &workspace, arguments[1].data};
  mgpuLaunchKernel(mgpuModuleGetFunction(&container, "scale_rows"),
                   arguments[0].sizes[0], 1, 1, 4, 1, 1, test::scaleSharedBytes,
                   stream, static_cast<void **>(parameters), nullptr, 5);
  return 0;
}

constexpr DLDataType f32 = {kDLFloat, 32, 1};
constexpr int64_t rowsOfFour[] = {FUSE_DYNAMIC, 4};
constexpr FuseValueType scaleArguments[] = {
    {"x", rowsOfFour, nullptr, 0, f32, 2, FuseValueTensor, -1},
    {"factor", nullptr, nullptr, 0, f32, 0, FuseValueScalar, -1}};
constexpr FuseValueType scaleResult = {nullptr, rowsOfFour, nullptr,         0,
                                       f32,     2,          FuseValueTensor, 0};
constexpr const char *scaleAssertions[] = {"model.mlir:3:5: unlucky row count",
                                           "model.mlir:7:9: x holds a NaN"};

//===----------------------------------------------------------------------===//
// @copy_*: (tensor<?x?x?xT>) -> (tensor<?x?x?xT>, tensor<?x?x?xT>)
//===----------------------------------------------------------------------===//

int32_t getCopyShapes(const FuseValue *arguments, int64_t *sizes,
                      int64_t *workspaceBytes) {
  std::copy_n(arguments[0].sizes, 3, std::copy_n(arguments[0].sizes, 3, sizes));
  *workspaceBytes = 0;
  return 0;
}

template <int Bytes>
int32_t copy(const FuseValue *arguments, const FuseValue *results, void *,
             void *stream) {
  const FuseValue &in = arguments[0];
  for (int index : {0, 1})
    mgpuMemcpy(results[index].data, in.data,
               in.sizes[0] * in.strides[0] * Bytes, stream);
  return 0;
}

constexpr int64_t dynamic[] = {FUSE_DYNAMIC, FUSE_DYNAMIC, FUSE_DYNAMIC};

template <uint8_t Code, uint8_t Bits>
constexpr FuseValueType copyType = {
    nullptr, dynamic, nullptr, 0, {Code, Bits, 1}, 3, FuseValueTensor, -1};

template <uint8_t Code, uint8_t Bits>
constexpr FuseValueType copyResults[] = {copyType<Code, Bits>,
                                         copyType<Code, Bits>};

template <uint8_t Code, uint8_t Bits>
constexpr FuseEntry makeCopy(const char *name) {
  return {name,
          getCopyShapes,
          copy<Bits / 8>,
          1,
          &copyType<Code, Bits>,
          2,
          copyResults<Code, Bits>,
          0,
          nullptr,
          0};
}

//===----------------------------------------------------------------------===//
// @dump: all that a 2x3 strided memref spans, from its aligned base
//===----------------------------------------------------------------------===//

int64_t getSpan(const FuseValue &value) {
  return value.offset + value.strides[0] + 2 * value.strides[1] + 1;
}

int32_t getDumpShapes(const FuseValue *arguments, int64_t *sizes,
                      int64_t *workspaceBytes) {
  *sizes = getSpan(arguments[0]);
  *workspaceBytes = 0;
  return 0;
}

int32_t dump(const FuseValue *arguments, const FuseValue *results, void *,
             void *stream) {
  mgpuMemcpy(results[0].data, arguments[0].data, 4 * getSpan(arguments[0]),
             stream);
  return 0;
}

constexpr int64_t twoByThree[] = {2, 3}, paddedColumns[] = {1, 4};
constexpr FuseValueType paddedView = {"view", twoByThree, paddedColumns,   2,
                                      f32,    2,          FuseValueBuffer, -1};
constexpr FuseValueType anyView = {
    "view", twoByThree, dynamic, FUSE_DYNAMIC, f32, 2, FuseValueTensor, -1};
constexpr FuseValueType flat = {nullptr, dynamic, nullptr,         0,
                                f32,     1,       FuseValueTensor, -1};

constexpr FuseEntry entries[] = {
    {"scale", getScaleShapes, scale, 2, scaleArguments, 1, &scaleResult, 2,
     scaleAssertions, 2},
    {"dump_padded", getDumpShapes, dump, 1, &paddedView, 1, &flat, 0, nullptr,
     0},
    {"dump_any", getDumpShapes, dump, 1, &anyView, 1, &flat, 0, nullptr, 0},
    makeCopy<kDLFloat, 32>("copy_f32"),
    makeCopy<kDLFloat, 64>("copy_f64"),
    makeCopy<kDLFloat, 16>("copy_f16"),
    makeCopy<kDLBfloat, 16>("copy_bf16"),
    makeCopy<kDLInt, 64>("copy_i64"),
    makeCopy<kDLInt, 32>("copy_i32"),
    makeCopy<kDLInt, 16>("copy_i16"),
    makeCopy<kDLInt, 8>("copy_i8"),
    makeCopy<FUSE_DL_BOOL, 8>("copy_i1")};

constexpr const FuseModule *modules[] = {&container.head};
constexpr FuseConstant constants[] = {{bias, sizeof bias}};

} // namespace

const FuseLibrary fuse_library = {
    FUSE_ABI_VERSION, "sm_80", std::size(entries), entries, 1,
    modules,          1,       constants};
