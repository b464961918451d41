//===- Decoder.h - Turns one statement into an instruction ----------------===//
//
// Each opcode has a function that takes the modifiers and operands it knows
// from a Decoder, and hands back a closure over them. Whatever it leaves is an
// error, so no modifier is ever ignored by accident:
//
//   void decodeNot(Decoder &d) {
//     Type type = d.type({b32});
//     Register result = d.result(type), input = d.input(type);
//     d.emitPure([=](RegisterFile file, LaneMask lanes) { ... });
//   }
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_DECODE_DECODER_H
#define FUSE_SIM_DECODE_DECODER_H

#include "Program/Instruction.h"
#include "Support/Error.h"
#include "Support/HostDispatch.h"

#include <initializer_list>

namespace fuse::sim {

class Symbols;
namespace ptx {
struct Operand;
} // namespace ptx

class Decoder {
public:
  using Names = std::initializer_list<std::string_view>;
  using Types = std::initializer_list<Type>;

  /// `ld`, `st` and `cvt` may name a register that is wider than their type.
  enum class Fit { Exact, OrWider };

  Decoder(const ptx::Statement &statement, Symbols &symbols);

  /// The part of the opcode before its first dot.
  std::string_view mnemonic() const { return name; }
  Instruction finish();

  template <typename... Parts>
  [[noreturn]] void reject(const Parts &...parts) const {
    rejectBecause(concat(parts...));
  }
  /// Rejects the instruction if the module targets a chip before \p version.
  void requireChip(unsigned version) const;
  /// Rejects the instruction unless the target is sm_<version>a.
  void requireExactChip(unsigned version) const;
  /// Rejects the instruction unless the target is sm_<version> or later, with
  /// the suffix a or f.
  void requireSpecificChip(unsigned version) const;

  // Modifiers. Each of these consumes what it matches.

  bool accept(std::string_view modifier);
  void expect(std::string_view modifier);
  /// Returns the position in \p choices of the first one that is present.
  std::optional<unsigned> acceptOneOf(Names choices);
  unsigned expectOneOf(Names choices);
  /// Takes the first modifier that starts with \p prefix.
  std::optional<std::string_view> acceptPrefixed(std::string_view prefix);
  /// Takes the first state space; Generic if there is none.
  Space space();
  /// Takes the first type, which must be one of \p allowed.
  Type type(Types allowed);
  /// The type that type() would take.
  Type peekType() const;

  // Operands. Each of these consumes the next one.

  size_t countOperandsLeft() const;
  bool hasOperand() const { return countOperandsLeft(); }
  const ptx::Operand &peekOperand() const;
  const ptx::Operand &takeOperand();
  bool atVector() const;
  bool atPredicate();

  Register result(Type type, Fit fit = Fit::Exact);
  Register input(Type type, Fit fit = Fit::Exact);
  /// Takes `d` or `d|p`. A missing predicate goes to the sink.
  std::pair<Register, Register> resultAndPredicate(Type type);
  /// Takes `{a, b, ...}`. A single element needs no braces.
  std::vector<Register> results(Type type, unsigned count,
                                Fit fit = Fit::Exact);
  std::vector<Register> inputs(Type type, unsigned count, Fit fit = Fit::Exact);
  std::vector<Register> payload(Type type, unsigned count,
                                Fit fit = Fit::Exact);
  int64_t literal(int64_t least, int64_t most);
  /// Takes `[base+offset]` for an access to \p space.
  Address address(Space space);
  /// The same for an address that not every lane uses. The instruction must
  /// itself require it to be defined where it is used.
  Address addressOfSomeLanes(Space space);
  /// Takes the mask of lanes that must arrive before the instruction runs.
  Register members();

  // The same for parts of an operand.

  Register bindResult(const ptx::Operand &operand, Type type,
                      Fit fit = Fit::Exact);
  Register bindInput(const ptx::Operand &operand, Type type,
                     Fit fit = Fit::Exact);
  Address bindAddress(const ptx::Operand &operand, Space space);
  /// Returns nothing unless \p operand names a variable or a function.
  std::optional<Address> bindSymbol(const ptx::Operand &operand);
  Register constant(uint64_t value, Type type);

  // Behaviour.

  /// \p body takes a RegisterFile and a LaneMask, and touches nothing else.
  template <typename Body>
  void emitPure(const Body &body) {
    if (FUSE_SIM_HAS_WIDE_VECTORS)
      return emit(Instruction::Kind::Pure,
                  [body](Warp &, RegisterFile file, LaneMask lanes)
                      FUSE_SIM_WIDE_VECTORS { body(file, lanes); });
    emit(Instruction::Kind::Pure,
         [body](Warp &, RegisterFile file, LaneMask lanes) {
           body(file, lanes);
         });
  }
  /// \p body takes the Warp and a LaneMask.
  template <typename Body>
  void emitEffect(const Body &body,
                  Instruction::Kind kind = Instruction::Kind::Effect) {
    emit(kind, [body](Warp &warp, RegisterFile, LaneMask lanes) {
      body(warp, lanes);
    });
  }
  template <typename Body>
  void emitTransfer(const Body &body) {
    emitEffect(body, Instruction::Kind::Transfer);
  }
  /// For hints and for orderings that the simulator always has.
  void emitNothing();

  /// The general form: \p body takes the Warp, a RegisterFile and a LaneMask.
  template <typename Body>
  void emit(Instruction::Kind kind, Body body) {
    struct Bound final : Action {
      explicit Bound(Body body) : body(std::move(body)) {}
      void run(Warp &warp, RegisterFile file, LaneMask lanes) const override {
        body(warp, file, lanes);
      }
      Body body;
    };
    setAction(kind, new Bound(std::move(body)));
  }

  Instruction instruction;
  Symbols &symbols;

private:
  /// Takes ownership. A unique_ptr for each closure doubles the build time.
  void setAction(Instruction::Kind kind, Action *action);

  [[noreturn]] void rejectBecause(const std::string &reason) const;
  Register bindValue(const ptx::Operand &operand, Type type, Fit fit);
  Register checkFit(Register reg, const ptx::Operand &operand, Type type,
                    Fit fit) const;
  std::vector<const ptx::Operand *> takeElements(unsigned count);

  const ptx::Statement &statement;
  std::string_view name;
  std::vector<std::string_view> modifiers;
  size_t nextOperand = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_DECODE_DECODER_H
