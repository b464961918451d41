//===- BytecodeNesting.cpp - Bytecode that would overflow the stack -------===//
//
// Upstream's reader offers no look at a file short of building it, and walks
// and destroys what it builds by recursion. So this skims the file by itself,
// as MLIR's docs/BytecodeFormat.md and BuiltinDialectBytecode.td lay it out.
//
//===----------------------------------------------------------------------===//

#include "Nesting.h"

#include "mlir/Bytecode/Encoding.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>

using namespace mlir;
using namespace mlir::bytecode;
using namespace mlir::fuse;

namespace {
/// Keeps the first fault. From then on it reads zeros, which ends every list.
class Cursor {
public:
  Cursor(StringRef file, StringRef bytes, std::string &fault)
      : file(file), rest(bytes), fault(fault) {}

  Cursor over(StringRef bytes) const { return {file, bytes, fault}; }
  bool isAtEnd() const { return rest.empty() || !fault.empty(); }
  void refuse(const Twine &reason) {
    if (fault.empty())
      fault = reason.str();
  }
  void check(bool isSound) {
    if (!isSound)
      refuse("the bytecode is damaged or cut short");
  }

  StringRef take(uint64_t size);
  StringRef takeAll() { return take(rest.size()); }
  void skipString() { take(std::min(rest.find('\0'), rest.size()) + 1); }
  uint8_t readByte();
  uint64_t readNumber();
  /// A number and the flag in its lowest bit.
  std::pair<uint64_t, bool> readFlagged();
  /// `count`, of things that each take a byte at least.
  uint64_t limit(uint64_t count);
  uint64_t readCount() { return limit(readNumber()); }
  void skipNumbers(uint64_t count);
  std::pair<uint8_t, Cursor> readSection();

private:
  StringRef file, rest;
  std::string &fault;
};
} // namespace

StringRef Cursor::take(uint64_t size) {
  check(size <= rest.size());
  if (!fault.empty())
    return {};
  return std::exchange(rest, rest.drop_front(size)).take_front(size);
}

uint8_t Cursor::readByte() {
  StringRef byte = take(1);
  return byte.empty() ? 0 : byte.front();
}

uint64_t Cursor::readNumber() {
  // The first byte's trailing zeros count the bytes that follow it.
  uint8_t first = readByte();
  int more = llvm::countr_zero(first);
  uint64_t high = 0;
  for (uint8_t byte : llvm::reverse(take(more).bytes()))
    high = high << 8 | byte;
  return more == 8 ? high : high << (7 - more) | first >> (more + 1);
}

std::pair<uint64_t, bool> Cursor::readFlagged() {
  uint64_t number = readNumber();
  return {number >> 1, number & 1};
}

uint64_t Cursor::limit(uint64_t count) {
  check(count <= rest.size());
  return fault.empty() ? count : 0;
}

void Cursor::skipNumbers(uint64_t count) {
  for (count = limit(count); count > 0; --count)
    readNumber();
}

std::pair<uint8_t, Cursor> Cursor::readSection() {
  constexpr uint8_t isAligned = 0x80;
  uint8_t id = readByte();
  uint64_t size = readNumber();
  if (id & isAligned) {
    uint64_t alignment = std::max<uint64_t>(readNumber(), 1);
    uint64_t excess = uint64_t(rest.data() - file.data()) % alignment;
    take((alignment - excess) % alignment);
  }
  return {id & ~isAligned, over(take(size))};
}

//===----------------------------------------------------------------------===//
// Regions
//===----------------------------------------------------------------------===//

static void skipUseListOrders(Cursor &in, uint64_t numValues) {
  for (uint64_t lists = numValues > 1 ? in.readCount() : 1; lists > 0;
       --lists) {
    in.skipNumbers(numValues > 1 ? 1 : 0);
    in.skipNumbers(in.readFlagged().first);
  }
}

static void skipBlock(Cursor &in, uint64_t version, size_t depth);

static void skipRegions(Cursor &in, uint64_t count, uint64_t version,
                        size_t depth) {
  // Text need not spell out its module.
  if (depth > maxBrackets + 1)
    return in.refuse(
        llvm::formatv("regions are nested more than {0} deep", maxBrackets));
  for (count = in.limit(count); count > 0; --count) {
    uint64_t blocks = in.readCount();
    // The number of values.
    if (blocks > 0)
      in.readCount();
    for (; blocks > 0; --blocks)
      skipBlock(in, version, depth);
  }
}

static void skipOp(Cursor &in, uint64_t version, size_t depth) {
  using namespace OpEncodingMask;
  in.readNumber();
  uint8_t parts = in.readByte();
  // The location comes first.
  in.skipNumbers(1 +
                 llvm::popcount<uint8_t>(parts & (kHasAttrs | kHasProperties)));
  uint64_t numResults = parts & kHasResults ? in.readCount() : 0;
  in.skipNumbers(numResults);
  for (uint8_t list : {kHasOperands, kHasSuccessors})
    if (parts & list)
      in.skipNumbers(in.readNumber());
  if ((parts & kHasUseListOrders) && version >= kUseListOrdering)
    skipUseListOrders(in, numResults);
  if (!(parts & kHasInlineRegions))
    return;
  auto [count, isIsolated] = in.readFlagged();
  if (count == 0 || !isIsolated || version < kLazyLoading)
    return skipRegions(in, count, version, depth + 1);
  Cursor section = in.readSection().second;
  skipRegions(section, count, version, depth + 1);
}

static void skipBlock(Cursor &in, uint64_t version, size_t depth) {
  auto [numOps, hasArguments] = in.readFlagged();
  if (hasArguments) {
    uint64_t count = in.readCount();
    for (uint64_t i = 0; i < count; ++i)
      if (in.readFlagged().second || version < kElideUnknownBlockArgLocation)
        in.readNumber();
    if (version >= kUseListOrdering && in.readByte())
      skipUseListOrders(in, count);
  }
  for (numOps = in.limit(numOps); numOps > 0; --numOps)
    skipOp(in, version, depth);
}

//===----------------------------------------------------------------------===//
// Attributes and types
//===----------------------------------------------------------------------===//

/// How each builtin encoding starts, as far as it names other entries. `a` is
/// an attribute, `t` a type and `n` any other number. A capital is a list of
/// those, and `P` a list of pairs of attributes.
static StringRef getAttributeFields(uint64_t code) {
  static constexpr std::array fields = {
      "A", "P",  "",   "nt", "a", "aA", "t", "",  "t",   "t", "aa", "a",
      "A", "Aa", "aa", "",   "t", "t",  "t", "t", "taa", "a", "a"};
  return code < fields.size() ? fields[code] : "";
}

static StringRef getTypeFields(uint64_t code) {
  static constexpr std::array fields = {
      "",    "",     "TT", "",   "",    "",  "",  "",   "",  "t",
      "Nta", "aNta", "",   "Nt", "aNt", "T", "t", "at", "t", "Nt"};
  return code < fields.size() ? fields[code] : "";
}

static std::vector<StringRef> readStrings(Cursor in) {
  // The sizes are in reverse order, and include a null.
  std::vector<uint64_t> sizes(in.readCount());
  std::ranges::generate(sizes, [&] { return in.readNumber(); });
  std::vector<StringRef> strings;
  for (uint64_t size : llvm::reverse(sizes))
    strings.push_back(in.take(size).rtrim('\0'));
  return strings;
}

static std::optional<uint64_t>
findBuiltinDialect(Cursor in, ArrayRef<StringRef> strings, uint64_t version) {
  for (uint64_t dialect : llvm::seq(in.readCount())) {
    auto [name, hasVersion] = version >= kDialectVersioning
                                  ? in.readFlagged()
                                  : std::pair(in.readNumber(), false);
    if (name < strings.size() && strings[name] == "builtin")
      return dialect;
    if (hasVersion)
      in.readSection();
  }
  return std::nullopt;
}

namespace {
/// The attributes and then the types of a file.
class Entries {
public:
  Entries(Cursor offsets, Cursor data, std::optional<uint64_t> builtin);
  void measureAll();

private:
  struct Entry {
    /// Empty unless the builtin dialect has encoded it.
    StringRef bytes;
    /// 0 until it is known.
    size_t height = 0;
  };

  size_t measure(uint64_t index, size_t depth);

  Cursor data;
  uint64_t numAttributes;
  std::vector<Entry> entries;
};
} // namespace

Entries::Entries(Cursor offsets, Cursor data, std::optional<uint64_t> builtin)
    : data(data), numAttributes(offsets.readCount()) {
  offsets.readCount();
  while (!offsets.isAtEnd()) {
    bool isBuiltin = offsets.readNumber() == builtin;
    for (uint64_t count = offsets.readCount(); count > 0; --count) {
      auto [size, isEncoded] = offsets.readFlagged();
      StringRef bytes = data.take(size);
      entries.push_back({isBuiltin && isEncoded ? bytes : StringRef()});
      if (auto excess = isEncoded ? std::nullopt : findExcessiveNesting(bytes))
        data.refuse(excess->message);
    }
  }
}

/// An entry that contains itself is endlessly deep.
size_t Entries::measure(uint64_t index, size_t depth) {
  // Text may use its deepest alias within its deepest brackets.
  constexpr size_t maxDepth = maxAliasDepth + maxBrackets;
  data.check(index < entries.size());
  if (index >= entries.size())
    return 0;
  Entry &entry = entries[index];
  Cursor in = data.over(entry.bytes);
  if (depth + entry.height > maxDepth)
    in.refuse(llvm::formatv("attributes or types are nested more than {0} deep",
                            maxDepth));
  if (entry.height != 0 || in.isAtEnd())
    return entry.height;

  size_t below = 0;
  uint64_t code = in.readNumber();
  for (char field :
       index < numAttributes ? getAttributeFields(code) : getTypeFields(code)) {
    uint64_t count = llvm::isLower(field) ? 1 : in.readCount();
    char kind = llvm::toLower(field);
    for (count *= kind == 'p' ? 2 : 1; count > 0; --count)
      if (uint64_t number = in.readNumber(); kind != 'n')
        below =
            std::max(below, measure(number + (kind == 't' ? numAttributes : 0),
                                    depth + 1));
  }
  return entry.height = below + 1;
}

void Entries::measureAll() {
  for (uint64_t index : llvm::seq(entries.size()))
    measure(index, 0);
}

std::optional<std::string> fuse::findBytecodeFault(StringRef bytecode) {
  constexpr size_t magicBytes = 4;
  std::string fault;
  Cursor file(bytecode, bytecode.drop_front(magicBytes), fault);
  uint64_t version = file.readNumber();
  // Upstream refuses this by name.
  if (version > kVersion)
    return std::nullopt;
  file.skipString();
  std::array<StringRef, Section::kNumSections> sections;
  while (!file.isAtEnd()) {
    auto [id, section] = file.readSection();
    file.check(id < sections.size());
    if (id < sections.size())
      sections[id] = section.takeAll();
  }
  auto open = [&](Section::ID id) { return file.over(sections[id]); };

  Cursor ops = open(Section::kIR);
  skipBlock(ops, version, /*depth=*/0);
  Entries(open(Section::kAttrTypeOffset), open(Section::kAttrType),
          findBuiltinDialect(open(Section::kDialect),
                             readStrings(open(Section::kString)), version))
      .measureAll();
  return fault.empty() ? std::nullopt : std::optional(fault);
}
