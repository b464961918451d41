//===- Call.cpp - call and ret --------------------------------------------===//
//
// A function has one set of registers for all its activations. A thread that
// re-enters a function saves them in its new frame, and restores them on
// return.
//
//===----------------------------------------------------------------------===//

#include "Decode/Symbols.h"
#include "Instructions/InstructionSet.h"
#include "Instructions/SystemCalls.h"
#include "Machine/Block.h"
#include "Support/Bits.h"

#include <algorithm>

namespace fuse::sim {

static constexpr size_t maxCallDepth = 4096;

namespace {

/// Carries arguments or results, with their twins, from one frame to another.
class Parcel {
public:
  Parcel(Warp &warp, unsigned lane) : warp(warp), lane(lane) {}

  /// These use the thread's innermost frame at the time.
  void collect(const std::vector<Slot> &slots);
  void deliver(const std::vector<Slot> &slots);

  /// The value that starts \p offset bytes into the parcel.
  Location at(size_t offset) { return bytes.start() + offset; }
  void resize(size_t size) { bytes.resize(size); }

private:
  Location locate(const Slot &slot) const;

  Warp &warp;
  unsigned lane;
  Storage bytes{/*hasTwin=*/true};
};

struct CallSite {
  std::vector<Slot> results, arguments;

  bool fits(const Routine &callee) const;
  void enter(Warp &warp, unsigned lane, const Routine &callee) const;
};

} // namespace

Location Parcel::locate(const Slot &slot) const {
  ThreadStack &stack = warp.stacks[lane];
  uint32_t base = stack.frames.empty() ? 0 : stack.frames.back().base;
  return stack.local.start() + base + slot.frameOffset;
}

void Parcel::collect(const std::vector<Slot> &slots) {
  for (const Slot &slot : slots) {
    size_t offset = bytes.size();
    bytes.resize(offset + slot.bytes);
    if (!slot.reg) {
      at(offset).copyFrom(locate(slot), slot.bytes);
      continue;
    }
    uint64_t value = warp.registers.getBits(*slot.reg, lane);
    uint64_t twin = warp.twins.getBits(*slot.reg, lane);
    std::memcpy(at(offset).data, &value, slot.bytes);
    std::memcpy(at(offset).twin, &twin, slot.bytes);
  }
}

void Parcel::deliver(const std::vector<Slot> &slots) {
  Location next = at(0);
  for (const Slot &slot : slots) {
    if (slot.reg) {
      uint64_t value = 0, twin = 0;
      std::memcpy(&value, next.data, slot.bytes);
      std::memcpy(&twin, next.twin, slot.bytes);
      warp.twins.setBits(*slot.reg, lane, twin);
      warp.registers.setBits(*slot.reg, lane, value);
    } else {
      locate(slot).copyFrom(next, slot.bytes);
    }
    next = next + slot.bytes;
  }
}

static bool haveSameSizes(const std::vector<Slot> &a,
                          const std::vector<Slot> &b) {
  return std::ranges::equal(a, b, {}, &Slot::bytes, &Slot::bytes);
}

bool CallSite::fits(const Routine &callee) const {
  return haveSameSizes(arguments, callee.parameters) &&
         haveSameSizes(results, callee.results);
}

void CallSite::enter(Warp &warp, unsigned lane, const Routine &callee) const {
  Parcel parcel(warp, lane);
  parcel.collect(arguments);

  ThreadStack &stack = warp.stacks[lane];
  auto end = uint32_t(stack.local.size());
  Frame frame{&callee,
              &results,
              warp.pc + 1,
              end,
              uint32_t(alignUp(end, callee.frameAlignment)),
              {}};
  if (frame.base + callee.frameBytes > Chip::maxLocalBytes ||
      stack.frames.size() == maxCallDepth)
    warp.fault(
        CUDA_ERROR_HARDWARE_STACK_ERROR, lane,
        concat("stack overflow after ", stack.frames.size(), " nested calls"));
  if (std::ranges::find(stack.frames, &callee, &Frame::callee) !=
      stack.frames.end())
    for (Register reg : callee.registers)
      for (RegisterFile file : {warp.registers, warp.twins})
        frame.saved.push_back(file.getBits(reg, lane));

  stack.local.resize(frame.base + callee.frameBytes);
  warp.setDefined(callee.frame, lane, frame.base);
  stack.frames.push_back(std::move(frame));
  parcel.deliver(callee.parameters);
  warp.paths.jump(laneBit(lane), callee.entry, /*depthChange=*/1);
}

static void leave(Warp &warp, unsigned lane) {
  ThreadStack &stack = warp.stacks[lane];
  Parcel parcel(warp, lane);
  parcel.collect(stack.frames.back().callee->results);

  Frame frame = std::move(stack.frames.back());
  stack.frames.pop_back();
  stack.local.resize(frame.callerEnd);
  for (size_t i = 0; i < frame.saved.size(); ++i)
    (i % 2 ? warp.twins : warp.registers)
        .setBits(frame.callee->registers[i / 2], lane, frame.saved[i]);
  parcel.deliver(*frame.results);
  warp.paths.jump(laneBit(lane), frame.returnPc, /*depthChange=*/-1);
}

static std::vector<Slot> acceptSlots(Decoder &d, bool areResults) {
  std::vector<Slot> slots;
  if (!d.hasOperand() || d.peekOperand().kind != ptx::Operand::List)
    return slots;
  for (const ptx::Operand &operand : d.takeOperand().elements) {
    std::optional<Slot> slot = d.symbols.findSlot(operand.name);
    if (!slot)
      d.reject(areResults ? "a result" : "an argument",
               " must be a register or a .param variable");
    slots.push_back(*slot);
  }
  return slots;
}

static void emitSystemCall(Decoder &d, std::string_view name,
                           const CallSite &site) {
  const SystemCall *call = SystemCall::named(name);
  if (!call)
    d.reject("function '", name, "' is declared but not defined");
  if (site.arguments.size() != call->argumentCount || site.results.size() > 1)
    d.reject("the arguments or results do not match those of '", name, "'");
  d.emitTransfer([=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      std::vector<uint64_t> values;
      for (const Slot &slot : site.arguments) {
        Parcel argument(warp, lane);
        argument.collect({slot});
        std::copy_n(argument.at(0).data, std::min(slot.bytes, 8u),
                    reinterpret_cast<std::byte *>(&values.emplace_back()));
      }
      uint64_t value = call->run(warp, lane, values);
      Parcel result(warp, lane);
      result.resize(sizeof(value) +
                    (site.results.empty() ? 0 : site.results[0].bytes));
      result.at(0).assign(&value, sizeof(value));
      result.deliver(site.results);
    }
  });
}

static void emitDirectCall(Decoder &d, const ptx::Function &function,
                           const CallSite &site) {
  if (!function.isDefined)
    return emitSystemCall(d, function.name, site);
  if (function.isKernel)
    d.reject("a kernel cannot be called");
  const Routine *callee = &*std::ranges::find(d.symbols.kernel.routines,
                                              &function, &Routine::syntax);
  if (!site.fits(*callee))
    d.reject("the arguments or results do not match those of '", function.name,
             "'");
  d.emitTransfer([=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      site.enter(warp, lane, *callee);
  });
}

static void emitIndirectCall(Decoder &d, Register pointer,
                             const CallSite &site) {
  d.emitTransfer([=](Warp &warp, LaneMask lanes) {
    std::span functions =
        std::span(warp.block.launch.kernel.routines).subspan(1);
    for (unsigned lane : EachLane(lanes)) {
      auto address = warp.registers.get<uint64_t>(pointer, lane);
      auto callee = std::ranges::find(functions, address, &Routine::address);
      if (callee == functions.end() || !site.fits(*callee))
        warp.fault(
            CUDA_ERROR_INVALID_PC, lane,
            concat("no function of the call's type is at ", Hex{address}));
      site.enter(warp, lane, *callee);
    }
  });
}

static void decodeCall(Decoder &d) {
  d.accept("uni");
  CallSite site;
  site.results = acceptSlots(d, /*areResults=*/true);
  const ptx::Operand &target = d.takeOperand();
  site.arguments = acceptSlots(d, /*areResults=*/false);
  if (const ptx::Function *function = d.symbols.findFunction(target.name))
    return emitDirectCall(d, *function, site);
  Register pointer = d.bindInput(target, b64);
  d.takeOperand(); // The prototype.
  emitIndirectCall(d, pointer, site);
}

static void decodeReturn(Decoder &d) {
  d.accept("uni");
  d.instruction.fallsThrough = false;
  if (d.symbols.currentRoutine().syntax->isKernel)
    return d.emitEffect([](Warp &warp, LaneMask lanes) { warp.exit(lanes); });
  d.emitTransfer([](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      leave(warp, lane);
  });
}

std::span<const Opcode> callOpcodes() {
  static constexpr Opcode opcodes[] = {{"call", decodeCall},
                                       {"ret", decodeReturn}};
  return opcodes;
}

} // namespace fuse::sim
