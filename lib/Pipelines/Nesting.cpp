//===- Nesting.cpp - Text that would overflow the stack -------------------===//

#include "Nesting.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

/// Returns the position of the quote that closes the one at `open`. Weights are
/// strings, so this has to be quick.
static size_t skipString(StringRef text, size_t open) {
  size_t close = open;
  auto isEscaped = [&] {
    StringRef before = text.take_front(close);
    return (before.size() - before.rtrim('\\').size()) % 2 != 0;
  };
  do
    close = text.find('"', close + 1);
  while (close != StringRef::npos && isEscaped());
  // The parser stops at the end of the line too.
  return std::min(close, text.take_front(close).find('\n', open));
}

/// The name that follows the sigil at the start of `text`, with that sigil.
static StringRef getName(StringRef text) {
  return text.take_front(1 + text.drop_front()
                                 .take_while([](char c) {
                                   return llvm::isAlnum(c) ||
                                          StringRef("$._-").contains(c);
                                 })
                                 .size());
}

static bool startsWithOperator(StringRef text) {
  char c = text.front();
  return c == '+' || c == '-' || c == '*' ||
         (c == 'f' && text.starts_with("floordiv")) ||
         (c == 'c' && text.starts_with("ceildiv")) ||
         (c == 'm' && text.starts_with("mod"));
}

namespace {
class Scanner {
public:
  /// Consumes one token from `rest`, and returns its length.
  size_t scan(StringRef rest);
  /// Empty while all is within the limits.
  std::string findFault() const;

private:
  void noteDepth(size_t depth) {
    if (aliasDepth)
      *aliasDepth = std::max(*aliasDepth, depth);
  }
  size_t scanAlias(StringRef rest);

  std::string open;
  /// Those of the current expression.
  size_t operators = 0;
  /// How deep each alias is when it is written out, and the one being defined.
  llvm::StringMap<size_t> aliasDepths;
  size_t *aliasDepth = nullptr;
};
} // namespace

size_t Scanner::scanAlias(StringRef rest) {
  StringRef name = getName(rest);
  if (open.empty() && rest.drop_front(name.size()).ltrim().starts_with("="))
    aliasDepth = &aliasDepths[name];
  else if (auto used = aliasDepths.find(name);
           used != aliasDepths.end() && &used->second != aliasDepth)
    noteDepth(open.size() + used->second);
  return name.size();
}

size_t Scanner::scan(StringRef rest) {
  char c = rest.front();
  if (c == '"')
    return std::min(skipString(rest, 0), rest.size()) + 1;
  if (rest.starts_with("//"))
    return std::min(rest.find_first_of("\r\n"), rest.size());
  if (rest.starts_with("->") || rest.starts_with("<=") ||
      rest.starts_with(">="))
    return 2;
  if (c == '#' || c == '!')
    return scanAlias(rest);
  if (c == '%' || c == '@')
    return getName(rest).size();
  if (c == '\n' && open.empty())
    aliasDepth = nullptr;

  if (c == '(' || c == '[' || c == '{' || c == '<') {
    open.push_back(c);
    noteDepth(open.size());
  } else if (!open.empty() && (c == '>' ? open.back() == '<'
                                        : c == ')' || c == ']' || c == '}')) {
    open.pop_back();
  }
  bool isInExpression =
      !open.empty() && (open.back() == '(' || open.back() == '[');
  operators =
      c == ',' || !isInExpression ? 0 : operators + startsWithOperator(rest);
  return 1;
}

std::string Scanner::findFault() const {
  if (open.size() > maxBrackets)
    return llvm::formatv("brackets are nested more than {0} deep", maxBrackets);
  if (aliasDepth && *aliasDepth > maxAliasDepth)
    return llvm::formatv("aliases are nested more than {0} deep",
                         maxAliasDepth);
  if (operators > maxOperators)
    return llvm::formatv("an affine expression has more than {0} operators",
                         maxOperators);
  return {};
}

std::optional<ExcessiveNesting> fuse::findExcessiveNesting(StringRef text) {
  Scanner scanner;
  for (size_t position = 0; position < text.size();) {
    size_t length = scanner.scan(text.drop_front(position));
    if (std::string fault = scanner.findFault(); !fault.empty())
      return ExcessiveNesting{position, fault};
    position += length;
  }
  return std::nullopt;
}
