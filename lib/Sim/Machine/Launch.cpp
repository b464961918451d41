//===- Launch.cpp - One run of a kernel over a grid -----------------------===//

#include "Machine/Launch.h"

#include "Machine/Block.h"
#include "Machine/BlockQueue.h"
#include "Machine/Progress.h"
#include "Machine/RaceChecker.h"

#include <cfenv>
#include <charconv>
#include <thread>

namespace fuse::sim {

/// Runs blocks until none is left, and reuses one Block's memory for all.
static Counters work(const Launch &launch, BlockQueue &queue,
                     GridLedger &ledger) {
  // The program may have made this thread flush subnormals.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);

  std::optional<Block> block;
  while (std::optional<uint64_t> position = queue.take()) {
    try {
      if (!block)
        block.emplace(launch, queue, ledger);
      block->run(*position);
    } catch (...) {
      queue.fail(*position, std::current_exception());
    }
    queue.finish(*position);
  }
  std::fesetenv(&callers);
  return block ? block->counters : Counters();
}

Counters Launch::run() const {
  BlockQueue queue(gridSize.volume(),
                   options.check ? std::optional(options.seed) : std::nullopt);
  GridLedger ledger;
  std::vector<Counters> counters(
      std::min<uint64_t>(options.hostThreads, queue.size()));
  {
    std::optional<Progress> progress;
    if (options.progress)
      progress.emplace(kernel.name(), queue);
    std::vector<std::jthread> helpers;
    for (size_t i = 1; i < counters.size(); ++i)
      helpers.emplace_back(
          [&, i] { counters[i] = work(*this, queue, ledger); });
    counters.front() = work(*this, queue, ledger);
  }
  queue.rethrowFailure();
  Counters total;
  for (const Counters &part : counters)
    total += part;
  return total;
}

/// Compilers write quotes and backslashes in a file's name after a backslash,
/// or as three octal digits like the bytes beyond ASCII.
static std::string unescape(std::string_view quoted) {
  std::string name;
  for (size_t i = 0; i < quoted.size(); ++i) {
    std::string_view rest = quoted.substr(i + 1, 3);
    uint8_t byte = 0;
    std::from_chars(rest.begin(), rest.end(), byte, 8);
    if (quoted[i] == '\\' && (byte > 127 || byte == '"')) {
      name += char(byte);
      i += rest.size();
      continue;
    }
    i += quoted[i] == '\\' && (rest.starts_with('"') || rest.starts_with('\\'));
    name += quoted[i];
  }
  return name;
}

static std::string describe(const Launch &launch, Party party) {
  const ptx::Statement &statement = *launch.kernel.code[party.pc].statement;
  std::string text =
      concat("block ", launch.gridSize.positionOf(party.block), ", thread ",
             launch.blockSize.positionOf(party.thread), ", PTX line ",
             statement.line, " (", statement.opcode, ")");
  const auto &files = launch.kernel.module->files;
  auto [file, line, column] = statement.source;
  if (line && files.contains(file))
    text += concat(", from ", unescape(files.at(file)), ":", line, ":", column);
  return text;
}

void Launch::report(CUresult code, std::string_view summary,
                    const std::vector<Witness> &witnesses) const {
  std::string message = concat("kernel '", kernel.name(), "': ", summary);
  for (const Witness &witness : witnesses)
    message +=
        concat("\n  ", witness.role, ": ", describe(*this, witness.party));
  throw Error(code, message);
}

} // namespace fuse::sim
