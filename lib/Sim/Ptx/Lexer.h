//===- Lexer.h - Splits PTX into tokens -----------------------------------===//

#ifndef FUSE_SIM_PTX_LEXER_H
#define FUSE_SIM_PTX_LEXER_H

#include "Support/Error.h"

namespace fuse::sim::ptx {

struct Token {
  enum Kind {
    End,
    Word,      ///< `%tid.x` or `ld.shared::cta.b32`, dots and all
    Directive, ///< `.reg`, up to the next dot
    Number,
    String,
    Punctuation
  };

  Kind kind = End;
  std::string_view text;
  unsigned line = 1;
};

/// A stream of tokens with one token of lookahead.
class Lexer {
public:
  explicit Lexer(std::string_view source) : rest(source) { take(); }

  const Token &peek() const { return next; }
  bool at(std::string_view text) const { return next.text == text; }
  bool at(Token::Kind kind) const { return next.kind == kind; }

  Token take();
  /// Takes the next token if it is \p text.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view description);
  /// Takes tokens up to and including \p text.
  void skipPast(std::string_view text);

  /// Rejects the module: the next token is not \p description.
  [[noreturn]] void expected(std::string_view description) const;

private:
  void skipBlanks();
  void advance(size_t length);
  Token::Kind classify() const;
  size_t measure(Token::Kind kind) const;

  std::string_view rest;
  unsigned line = 1;
  Token next;
};

} // namespace fuse::sim::ptx

#endif // FUSE_SIM_PTX_LEXER_H
