//===- Options.cpp - The command line of fuse-run -------------------------===//

#include "Options.h"

#include "fuse-mlir/Runtime/Error.h"

#include <string_view>

using namespace fuse::runtime;

const char *const Options::usage =
    R"(usage: fuse-run LIBRARY.so [--input A.npy]... [--output R.npy]... [options]

Runs a library from fuse-compile on arrays in numpy's format.

  --input FILE    one per argument, in order; a scalar is a 0-d array
  --output FILE   one per result, in order; then, if wanted, one for each
                  memref argument that the function may write
  --entry=NAME    the function to run, unless there is only one
  --device=NAME   cuda, sim (the simulator), or auto: a GPU if there is one
                  (default: $FUSE_DEVICE, or else auto)
  --profile       print the simulator's counters for each launch
  --version       print the version
  --help          print this text

bf16 is written as uint16, and read as uint16 or as ml_dtypes saves it.
)";

template <typename... Parts>
static Error mistake(const Parts &...parts) {
  return Error(FuseInvalidArgument, parts..., " (see fuse-run --help)");
}

Options Options::parse(int argc, char **argv) {
  Options options;
  for (int next = 1; next < argc;) {
    std::string_view word = argv[next++];
    std::string_view name = word.substr(0, word.find('='));
    auto takeValue = [&] {
      std::string_view value;
      if (name != word)
        value = word.substr(name.size() + 1);
      else if (next < argc)
        value = argv[next++];
      if (value.empty())
        throw mistake(name, " needs a value");
      return std::string(value);
    };

    if (name == "--input")
      options.inputs.push_back(takeValue());
    else if (name == "--output")
      options.outputs.push_back(takeValue());
    else if (name == "--entry")
      options.entry = takeValue();
    else if (name == "--device")
      options.device = takeValue();
    else if (word == "--profile")
      options.profile = true;
    else if (word == "--version")
      options.version = true;
    else if (word == "--help" || word == "-h")
      options.help = true;
    else if (word.starts_with('-'))
      throw mistake("unknown option '", word, "'");
    else if (options.library.empty())
      options.library = word;
    else
      throw mistake("unexpected '", word,
                    "': each array needs its own --input or --output");
  }
  if (options.library.empty() && !options.help && !options.version)
    throw mistake("name the library to run");
  return options;
}
