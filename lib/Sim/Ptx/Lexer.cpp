//===- Lexer.cpp - Splits PTX into tokens ---------------------------------===//

#include "Ptx/Lexer.h"

#include <algorithm>

namespace fuse::sim::ptx {

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool isNameCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_' || c == '$';
}

static size_t measureName(std::string_view text, bool includeDots) {
  size_t length = 1;
  while (length < text.size()) {
    if (text.substr(length, 2) == "::")
      length += 2;
    else if (isNameCharacter(text[length]) ||
             (includeDots && text[length] == '.'))
      ++length;
    else
      break;
  }
  return length;
}

static size_t measureNumber(std::string_view text) {
  size_t length = measureName(text, /*includeDots=*/true);
  std::string_view start = text.substr(0, length), rest = text.substr(length);
  bool endsInExponent = start.find_first_not_of("0123456789.") == length - 1 &&
                        (start.back() == 'e' || start.back() == 'E');
  if (endsInExponent && (rest.starts_with('-') || rest.starts_with('+')))
    length += measureName(rest, /*includeDots=*/false);
  return length;
}

void Lexer::advance(size_t length) {
  std::string_view passed = rest.substr(0, length);
  line += std::ranges::count(passed, '\n');
  rest.remove_prefix(passed.size());
}

void Lexer::skipBlanks() {
  while (true) {
    advance(rest.find_first_not_of(" \t\r\n\f\v"));
    if (rest.starts_with("//")) {
      advance(rest.find('\n'));
    } else if (rest.starts_with("/*")) {
      size_t end = rest.find("*/", 2);
      if (end == std::string_view::npos)
        rejectPtx(line, "this comment never ends");
      advance(end + 2);
    } else {
      return;
    }
  }
}

Token::Kind Lexer::classify() const {
  if (rest.empty())
    return Token::End;
  char first = rest.front();
  if (isDigit(first))
    return Token::Number;
  if (isNameCharacter(first) || first == '%')
    return Token::Word;
  if (first == '.')
    return Token::Directive;
  if (first == '"')
    return Token::String;
  if (first < '!' || first > '~')
    rejectPtx(line, "unexpected byte ", Hex{uint8_t(first)});
  return Token::Punctuation;
}

size_t Lexer::measure(Token::Kind kind) const {
  switch (kind) {
  case Token::End:
    return 0;
  case Token::Punctuation:
    return 1;
  case Token::Number:
    return measureNumber(rest);
  case Token::Word:
  case Token::Directive:
    return measureName(rest, /*includeDots=*/kind == Token::Word);
  case Token::String:
    break;
  }
  for (size_t i = 1; i < rest.size() && rest[i] != '\n';
       i += rest[i] == '\\' ? 2 : 1)
    if (rest[i] == '"')
      return i + 1;
  rejectPtx(line, "this string never ends");
}

Token Lexer::take() {
  Token taken = next;
  skipBlanks();
  Token::Kind kind = classify();
  // The end of the text is blamed on the last line that holds something.
  next = {kind, rest.substr(0, measure(kind)),
          kind == Token::End ? taken.line : line};
  advance(next.text.size());
  return taken;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text))
    return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text))
    expected(concat("'", text, "'"));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view description) {
  if (!at(kind))
    expected(description);
  return take().text;
}

void Lexer::skipPast(std::string_view text) {
  while (!at(text) && !at(Token::End))
    take();
  expect(text);
}

void Lexer::expected(std::string_view description) const {
  rejectPtx(next.line, "expected ", description, ", but found ",
            at(Token::End) ? "the end of the text"
                           : concat("'", next.text, "'"));
}

} // namespace fuse::sim::ptx
