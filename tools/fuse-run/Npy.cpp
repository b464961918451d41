//===- Npy.cpp - numpy's .npy format --------------------------------------===//

#include "Npy.h"

#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <istream>
#include <optional>
#include <string_view>

using namespace fuse::runtime;

static_assert(std::endian::native == std::endian::little);

static constexpr std::string_view magic = "\x93NUMPY";
static constexpr size_t headerAlignment = 64;
static constexpr size_t maxRank = 64;

template <typename... Parts>
static Error badFile(const Parts &...parts) {
  return Error(FuseInvalidArgument, parts...);
}

namespace {
/// The header is a Python dictionary, such as
/// `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }`.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  void parse();

  std::optional<std::string_view> descr;
  std::optional<bool> isFortranOrder;
  std::optional<std::vector<int64_t>> shape;

private:
  bool consume(std::string_view token);
  void expect(std::string_view token);
  void parseList(std::string_view close, auto parseItem);
  void parseField();
  std::string_view parseString();
  int64_t parseSize();

  std::string_view rest;
};
} // namespace

bool HeaderParser::consume(std::string_view token) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  if (!rest.starts_with(token))
    return false;
  rest.remove_prefix(token.size());
  return true;
}

void HeaderParser::expect(std::string_view token) {
  if (!consume(token))
    throw badFile("the .npy header is malformed: expected ", token);
}

void HeaderParser::parseList(std::string_view close, auto parseItem) {
  while (!consume(close)) {
    parseItem();
    if (!consume(",")) {
      expect(close);
      return;
    }
  }
}

std::string_view HeaderParser::parseString() {
  std::string_view quote = consume("\"") ? "\"" : "'";
  if (quote == "'")
    expect(quote);
  std::string_view text = rest.substr(0, rest.find(quote));
  rest.remove_prefix(text.size());
  expect(quote);
  return text;
}

int64_t HeaderParser::parseSize() {
  int64_t size = 0;
  auto [end, error] =
      std::from_chars(rest.data(), rest.data() + rest.size(), size);
  if (error != std::errc() || size < 0)
    throw badFile("the .npy header is malformed: expected a size");
  rest.remove_prefix(end - rest.data());
  consume("L"); // Written by Python 2.
  return size;
}

void HeaderParser::parseField() {
  std::string_view key = parseString();
  expect(":");
  if (key == "descr") {
    if (consume("["))
      throw badFile("structured arrays are not supported");
    descr = parseString();
  } else if (key == "fortran_order") {
    isFortranOrder = consume("True");
    if (!*isFortranOrder)
      expect("False");
  } else if (key == "shape") {
    expect("(");
    shape.emplace();
    parseList(")", [&] { shape->push_back(parseSize()); });
  } else {
    throw badFile("the .npy header has an unknown key '", key, "'");
  }
}

void HeaderParser::parse() {
  expect("{");
  parseList("}", [&] { parseField(); });
  if (!descr || !isFortranOrder || !shape)
    throw badFile("the .npy header needs descr, fortran_order and shape");
  if (shape->size() > maxRank)
    throw badFile("the array has more than ", maxRank, " dimensions");
}

namespace {
struct ElementType {
  std::string_view descr; ///< Without the byte order.
  uint8_t code;
  uint8_t bits;
};
} // namespace

static constexpr ElementType elementTypes[] = {
    {"f2", kDLFloat, 16},   {"f4", kDLFloat, 32}, {"f8", kDLFloat, 64},
    {"i1", kDLInt, 8},      {"i2", kDLInt, 16},   {"i4", kDLInt, 32},
    {"i8", kDLInt, 64},     {"u1", kDLUInt, 8},   {"u2", kDLUInt, 16},
    {"u4", kDLUInt, 32},    {"u8", kDLUInt, 64},  {"V2", kDLBfloat, 16},
    {"b1", FUSE_DL_BOOL, 8}};

static DLDataType parseElementType(std::string_view descr) {
  std::string_view bare = descr.substr(descr.find_first_of("<>|=") == 0);
  const auto *type = std::ranges::find(elementTypes, bare, &ElementType::descr);
  if (type == std::end(elementTypes))
    throw badFile("the element type '", descr,
                  "' is not supported: use bool, integers or floats of up to "
                  "64 bits");
  return {type->code, type->bits, 1};
}

/// Grows with what the stream holds, so that a false size in a header cannot
/// exhaust memory.
static std::vector<std::byte> readBytes(std::istream &stream, size_t count,
                                        const char *what) {
  std::vector<std::byte> bytes;
  while (bytes.size() < count) {
    size_t done = bytes.size();
    size_t target = std::min(count, std::max<size_t>(8 * done, 1 << 20));
    bytes.reserve(target);
    bytes.resize(target);
    stream.read(reinterpret_cast<char *>(&bytes[done]), target - done);
    if (!stream)
      throw badFile("the file ends after ", done + stream.gcount(), " of the ",
                    count, " bytes of its ", what);
  }
  return bytes;
}

static std::string readHeader(std::istream &stream) {
  std::string start(magic.size() + 2, '\0');
  if (!stream.read(start.data(), start.size()) || !start.starts_with(magic))
    throw badFile("not a .npy file",
                  start.starts_with("PK") ? " but an archive, like .npz" : "");
  int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3)
    throw badFile("version ", version, " of the .npy format is not supported");

  size_t length = 0, shift = 0;
  for (std::byte byte :
       readBytes(stream, version == 1 ? 2 : 4, "header size")) {
    length |= std::to_integer<size_t>(byte) << shift;
    shift += 8;
  }
  std::vector<std::byte> header = readBytes(stream, length, "header");
  return {reinterpret_cast<const char *>(header.data()), header.size()};
}

Array fuse::runtime::readNpy(std::istream &stream) {
  std::string text = readHeader(stream);
  HeaderParser header(text);
  header.parse();

  Array array{parseElementType(*header.descr),
              *header.shape,
              *header.isFortranOrder,
              {}};
  array.data = readBytes(stream, array.getBytes(), "data");
  if (header.descr->starts_with('>')) {
    int64_t step = getElementBytes(array.dtype);
    for (auto next = array.data.begin(); next != array.data.end(); next += step)
      std::reverse(next, next + step);
  }
  // Kernels rely on 0 and 1, and a numpy view can hold other bytes.
  if (array.dtype.code == FUSE_DL_BOOL)
    for (std::byte &byte : array.data)
      byte = std::byte(byte != std::byte(0));
  return array;
}

static std::string spellElementType(DLDataType dtype) {
  uint8_t code = dtype.code == kDLBfloat ? uint8_t(kDLUInt) : dtype.code;
  for (const ElementType &type : elementTypes)
    if (type.code == code && type.bits == dtype.bits)
      return concat(type.bits == 8 ? '|' : '<', type.descr);
  throw badFile("the .npy format has no such element type");
}

void fuse::runtime::writeNpy(std::ostream &stream, const Array &array) {
  std::string shape;
  for (int64_t size : array.sizes)
    shape += concat(size, ", ");
  std::string header =
      concat("{'descr': '", spellElementType(array.dtype),
             "', 'fortran_order': ", array.isColumnMajor ? "True" : "False",
             ", 'shape': (", shape, "), }");
  size_t unpadded = magic.size() + 4 + header.size() + 1;
  header.append(-unpadded % headerAlignment, ' ');
  header += '\n';

  stream << magic << '\1' << '\0' << char(header.size() % 256)
         << char(header.size() / 256) << header;
  stream.write(reinterpret_cast<const char *>(array.data.data()),
               array.data.size());
}
