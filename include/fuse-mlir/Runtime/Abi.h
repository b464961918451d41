//===- Abi.h - What compiled models and the runtime agree on ------*- C -*-===//
//
// A compiled library is one constant FuseLibrary that describes it, a shape
// function and a core function per entry point, and C entry points that only
// forward to the fuse* functions below. All checking is done by the runtime.
//
// Every struct is laid out without padding on a 64-bit target. Any change to
// a struct or a signature in this file needs a new FUSE_ABI_VERSION.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_RUNTIME_ABI_H
#define FUSE_MLIR_RUNTIME_ABI_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-use-using): this is C.
#ifdef __cplusplus
extern "C" {
#endif

#define FUSE_EXPORT __attribute__((visibility("default")))

#define FUSE_ABI_VERSION 1

/// The name of a library's FuseLibrary. It has protected visibility, so that
/// several libraries can share a process.
#define FUSE_LIBRARY_SYMBOL "fuse_library"

/// A size, stride or offset that is known only at run time, spelled as in MLIR.
#define FUSE_DYNAMIC INT64_MIN

/// Bytes to which every device buffer and the workspace must be aligned.
#define FUSE_BUFFER_ALIGNMENT 16

/// DLPack's kDLBool, which older releases of dlpack.h lack.
#define FUSE_DL_BOOL 6

//===----------------------------------------------------------------------===//
// Modules
//===----------------------------------------------------------------------===//

/// The first eight bytes of a FuseModule, the terminator included.
#define FUSE_MODULE_MAGIC "FUSEMOD"

typedef struct FuseModuleSection {
  uint64_t offset; ///< From the start of the FuseModule.
  uint64_t size;
} FuseModuleSection;

/// The head of the container that is a `gpu.binary`'s object. It may lie at any
/// alignment. A container's address is also its handle: `mgpuModuleLoad`
/// returns it, and only the first use in a context reaches the driver.
typedef struct FuseModule {
  char magic[8];
  uint64_t abiVersion;
  FuseModuleSection cubin;   ///< Tried first. May be empty.
  FuseModuleSection ptx;     ///< Ends in a zero byte, which the size counts.
  FuseModuleSection kernels; ///< Their names, each ending in a zero byte.
} FuseModule;

//===----------------------------------------------------------------------===//
// Entry points
//===----------------------------------------------------------------------===//

typedef enum FuseValueKind {
  /// Device memory. As an argument it is only read, unless it is donated.
  FuseValueTensor = 0,
  /// As an argument, a value on the host. As a result, a 0-d device tensor.
  FuseValueScalar = 1,
  /// An argument in device memory that the function may write: a memref.
  FuseValueBuffer = 2,
} FuseValueKind;

/// The declared type of an argument or a result.
typedef struct FuseValueType {
  /// As in the source, without the `%`. May be null.
  const char *name;
  /// `rank` sizes or FUSE_DYNAMIC.
  const int64_t *sizes;
  /// `rank` strides in elements or FUSE_DYNAMIC; null means dense, row-major.
  const int64_t *strides;
  /// The offset of a strided memref in elements, or FUSE_DYNAMIC; otherwise 0.
  int64_t offset;
  /// `i1` is {FUSE_DL_BOOL, 8, 1} and `index` is {kDLInt, 64, 1}. kDLInt stands
  /// for a signless integer, so kDLUInt data is accepted for it too.
  DLDataType dtype;
  int32_t rank;
  int32_t kind; ///< A FuseValueKind.
  /// For a result, the argument whose very buffer it may be; otherwise -1.
  int32_t donor;
} FuseValueType;

/// An argument or a result of one call, already checked against its type.
typedef struct FuseValue {
  /// A device address, aligned to FUSE_BUFFER_ALIGNMENT unless there are no
  /// elements. For a scalar argument, the host address of its value.
  void *data;
  int64_t offset;         ///< From `data` to the first element, in elements.
  const int64_t *sizes;   ///< One per dimension, the static ones too.
  const int64_t *strides; ///< One per dimension, for dense values too.
} FuseValue;

/// Writes the sizes of all dimensions of all results, one result after the
/// other, and the size of the workspace. Reads no device memory. Returns 0, or
/// one plus the index of the assertion that failed.
typedef int32_t (*FuseShapeFunction)(const FuseValue *arguments,
                                     int64_t *resultSizes,
                                     int64_t *workspaceBytes);

/// Enqueues the work on `stream`, through the `mgpu*` functions of upstream
/// MLIR, whose failures the runtime notes by itself. Returns as above.
typedef int32_t (*FuseCoreFunction)(const FuseValue *arguments,
                                    const FuseValue *results, void *workspace,
                                    void *stream);

typedef struct FuseEntry {
  const char *name;
  FuseShapeFunction shape;
  FuseCoreFunction core;
  int64_t numArguments;
  const FuseValueType *arguments;
  int64_t numResults;
  const FuseValueType *results;
  /// The message of each `cf.assert`, with its place in the source.
  int64_t numAssertions;
  const char *const *assertions;
  /// The workspace starts with this many bytes, which its size includes. The
  /// runtime clears them before each run, and a kernel sets byte `i` when
  /// assertion `i` fails.
  int64_t numAssertionFlags;
} FuseEntry;

//===----------------------------------------------------------------------===//
// Libraries
//===----------------------------------------------------------------------===//

typedef struct FuseConstant {
  const void *data;
  int64_t bytes;
} FuseConstant;

typedef struct FuseLibrary {
  int64_t abiVersion; ///< First in every version.
  const char *chip;
  int64_t numEntries;
  const FuseEntry *entries;
  /// What fuseInit loads, so that no call has to.
  int64_t numModules;
  const FuseModule *const *modules;
  int64_t numConstants;
  const FuseConstant *constants;
} FuseLibrary;

//===----------------------------------------------------------------------===//
// What a library's C entry points forward to
//
// All are thread-safe and work in the calling thread's current CUDA context.
// If it has none, the primary context of device 0 is made current.
//===----------------------------------------------------------------------===//

typedef enum FuseStatus {
  FuseSuccess = 0,
  FuseInvalidArgument = 1,     ///< Nothing was launched.
  FuseAssertionFailed = 2,     ///< The inputs break a `cf.assert`.
  FuseDriverError = 3,         ///< No driver, or a call to it failed.
  FuseIncompatibleLibrary = 4, ///< Another ABI version, or a damaged module.
} FuseStatus;

/// Loads the modules and constants, once per context. The first fuseRun implies
/// it. Afterwards fuseRun neither allocates device memory nor synchronises.
FUSE_EXPORT FuseStatus fuseInit(const FuseLibrary *library);

/// Undoes fuseInit in this context. No run may be in flight.
FUSE_EXPORT FuseStatus fuseDestroy(const FuseLibrary *library);

/// Undoes fuseInit in every context. A library calls this from its destructor,
/// because the runtime knows libraries, modules and constants by address.
FUSE_EXPORT void fuseUnload(const FuseLibrary *library);

/// Checks the arguments' types and runs the shape function of entry point
/// `entry`. Needs no driver, and no data but that of scalar arguments.
FUSE_EXPORT FuseStatus fuseGetShapes(const FuseLibrary *library, int64_t entry,
                                     const DLTensor *arguments,
                                     int64_t numArguments, int64_t *resultSizes,
                                     int64_t *workspaceBytes);

/// Checks everything and enqueues the work on `stream`, a CUstream. Runs that
/// may overlap in time need workspaces of their own.
FUSE_EXPORT FuseStatus fuseRun(const FuseLibrary *library, int64_t entry,
                               const DLTensor *arguments, int64_t numArguments,
                               const DLTensor *results, int64_t numResults,
                               void *workspace, int64_t workspaceBytes,
                               void *stream);

/// Waits for `stream`, then reports a device fault, or an assertion that failed
/// on the device during the last run with this workspace.
FUSE_EXPORT FuseStatus fuseCheck(const FuseLibrary *library, int64_t entry,
                                 const void *workspace, void *stream);

/// The message of this thread's last failure, valid until its next one.
FUSE_EXPORT const char *fuseLastError(void);

//===----------------------------------------------------------------------===//
// What generated code calls besides the mgpu* functions
//
// Those return no status. Their first failure on a thread is kept, and turns
// later launches and copies into no-ops until it is taken. fuseRun takes it.
// Outside fuseRun it is also printed, since nobody may ever ask.
//===----------------------------------------------------------------------===//

/// The device copy, in this context, of the constant at host address `data`.
FUSE_EXPORT void *fuseGetConstant(const void *data, int64_t bytes);

/// Enqueues a store of the low `bytes` (1, 2, 4 or 8) of `bits` to the device.
FUSE_EXPORT void fuseSetScalar(void *device, uint64_t bits, int64_t bytes,
                               void *stream);

/// The 128 bytes of a tensor map, valid until this thread's next call. Its box
/// is `boxRows` by `swizzleBytes`. The size and the stride of each dimension
/// follow, as int64_t, for a rank of 2 to 5. The map of an empty buffer is
/// zeros, which a kernel must not use.
FUSE_EXPORT const void *
fuseEncodeTensorMap(uint64_t address, int64_t elementBytes, int64_t boxRows,
                    int64_t swizzleBytes, int64_t rank, ...);

/// Waits for a stream that stays in use, which upstream's `gpu.wait` cannot.
FUSE_EXPORT void fuseSynchronize(void *stream);

/// Records a failed `cf.assert` of code that has no status to return.
FUSE_EXPORT void fuseFailAssertion(const char *message);

/// Returns and clears the kept failure; fuseLastError has its message.
FUSE_EXPORT FuseStatus fuseTakeStatus(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)

#endif // FUSE_MLIR_RUNTIME_ABI_H
