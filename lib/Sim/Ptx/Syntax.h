//===- Syntax.h - A PTX module as it is written ---------------------------===//
//
// The parser knows declarations and the shapes of operands, but no opcode.
// Every name and text here is a view into the module's source.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_PTX_SYNTAX_H
#define FUSE_SIM_PTX_SYNTAX_H

#include "Ptx/Type.h"
#include "Support/Chip.h"

#include <map>
#include <vector>

namespace fuse::sim::ptx {

struct Operand {
  enum Kind : uint8_t {
    Name, ///< `%r1`, `!%p1` or `table+8`
    Integer,
    Float32, ///< `0f3F800000`
    Float64, ///< `0d3FF0000000000000` or `1.0`
    Vector,  ///< `{a, b}`
    Address, ///< `[a+8]` or `[map, {x, y}]`
    List,    ///< `(a, b)`
    Pair,    ///< `a|b`
  };

  Kind kind = Integer;
  bool negated = false;
  std::string_view name;
  /// The bits of a literal, or the offset from a name.
  uint64_t value = 0;
  std::vector<Operand> elements;

  bool isLiteral() const { return kind >= Integer && kind <= Float64; }
};

/// What the latest `.loc` said. Line 0 stands for no position.
struct SourcePosition {
  unsigned file = 0, line = 0, column = 0;
};

struct Statement {
  /// With its modifiers, as in `ld.global.f32`.
  std::string_view opcode;
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  unsigned scope = 0;
  unsigned line = 0;
  SourcePosition source;
};

/// One element of a variable's initial value.
struct Initializer {
  Operand value;
  /// The bits that are kept, as in `0xff00(table)`.
  uint64_t mask = ~uint64_t(0);
};

struct Variable {
  std::string_view name;
  Space space = Space::Reg;
  Type type;
  uint64_t alignment = 1;
  uint64_t bytes = 0;
  /// The N of `%r<N>`, which declares N registers; otherwise 0.
  uint64_t rangeSize = 0;
  bool isExtern = false;
  std::vector<Initializer> initializers;
  unsigned line = 0;
};

template <typename T>
using NameMap = std::map<std::string_view, T>;

/// The declarations between a pair of braces.
struct Scope {
  std::optional<unsigned> parent;
  /// Indices into the function's variables.
  NameMap<unsigned> variables, registerRanges;
  /// Indices into the function's statements.
  NameMap<unsigned> labels;
  NameMap<std::vector<std::string_view>> branchTargets;
};

/// The directives that constrain a launch.
struct LaunchBounds {
  std::optional<Dim3> maxThreads, requiredThreads, requiredCluster;
  std::optional<unsigned> maxRegisters, minBlocks;
};

struct Function {
  std::string_view name;
  bool isKernel = false;
  bool isDefined = false;
  std::vector<Variable> variables;
  /// Indices into the variables.
  std::vector<unsigned> parameters, results;
  LaunchBounds bounds;
  std::vector<Scope> scopes;
  /// A body always ends in a `ret`, which the parser adds.
  std::vector<Statement> statements;
  unsigned line = 0;
};

struct Module {
  /// PTX 8.7 is 87.
  unsigned version = 0;
  Architecture target;
  NameMap<Variable> variables;
  NameMap<Function> functions;
  std::map<unsigned, std::string_view> files;
};

} // namespace fuse::sim::ptx

#endif // FUSE_SIM_PTX_SYNTAX_H
