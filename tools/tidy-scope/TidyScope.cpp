//===- TidyScope.cpp - Keep clang-tidy out of upstream's headers ----------===//
//
// Some checks walk the whole translation unit, as does any matcher that asks
// for a node's parent. That loads all of MLIR from the precompiled header and
// takes several times as long as the rest, for findings that are then
// discarded. Loaded into clang-tidy, this plugin limits every walk to the
// project's code.
//
//===----------------------------------------------------------------------===//

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {
struct LimitScope final : ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    const SourceManager &sources = context.getSourceManager();
    std::vector<Decl *> own;
    // A precompiled header holds only upstream's code, so it stays unread.
    for (Decl *decl : context.getTranslationUnitDecl()->noload_decls()) {
      SourceLocation location = sources.getExpansionLoc(decl->getLocation());
      if (location.isValid() && !sources.isInSystemHeader(location))
        own.push_back(decl);
    }
    context.setTraversalScope(own);
  }
};

struct TidyScopeAction final : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<LimitScope>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};
} // namespace

static FrontendPluginRegistry::Add<TidyScopeAction>
    registration("fuse-tidy-scope", "Walk only the project's own code");
