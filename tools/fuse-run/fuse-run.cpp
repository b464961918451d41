//===- fuse-run.cpp - Run a compiled library on .npy files ----------------===//

#include "Files.h"
#include "Model.h"
#include "Options.h"
#include "Profile.h"

#include "fuse-mlir/Runtime/Device.h"
#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <cstdlib>
#include <iostream>
#include <unistd.h>

using namespace fuse::runtime;

static void checkCounts(const Model &model, const Options &options) {
  const FuseEntry &entry = model.getEntry();
  auto inputs = int64_t(options.inputs.size());
  auto outputs = int64_t(options.outputs.size());
  if (inputs != entry.numArguments)
    throw Error(FuseInvalidArgument, toString(entry), " has ",
                countOf(entry.numArguments, "argument"),
                ", but the command has ", countOf(inputs, "--input file"));
  if (outputs != entry.numResults &&
      outputs != entry.numResults + model.getNumBuffers())
    throw Error(FuseInvalidArgument, toString(entry), " has ",
                countOf(entry.numResults, "result"), ", but the command has ",
                countOf(outputs, "--output file"));
}

static std::vector<Array> readArguments(const Model &model,
                                        const Options &options) {
  std::vector<Array> arguments;
  for (const std::string &path : options.inputs) {
    Array &array = arguments.emplace_back(readInput(path));
    blaming(path, [&] { model.accept(arguments.size() - 1, array); });
  }
  return arguments;
}

static FuseDeviceInfo openDevice(const Options &options) {
  if (isatty(STDERR_FILENO))
    setenv("FUSE_SIM_PROGRESS", "1", /*replace=*/0);
  // Only the simulator counts, so a profile settles what "auto" means.
  if (options.profile && options.device.value_or("auto") == "auto")
    check(fuseSelectDriver("sim"));
  else if (options.device)
    check(fuseSelectDriver(options.device->c_str()));

  FuseDeviceInfo device;
  check(fuseGetDeviceInfo(&device));
  if (options.profile && !device.isSimulator)
    throw Error(FuseInvalidArgument, "--profile needs --device=sim");
  return device;
}

static void run(const Options &options) {
  Model model = blaming(options.library,
                        [&] { return Model(options.library, options.entry); });
  blaming(options.library, [&] { checkCounts(model, options); });
  std::vector<Array> arguments = readArguments(model, options);
  checkOutputPaths(options.outputs);

  std::optional<Profile> profile;
  if (options.profile)
    profile.emplace();
  FuseDeviceInfo device = openDevice(options);
  std::vector<Array> results =
      blaming(options.library, [&] { return model.run(std::move(arguments)); });
  writeOutputs(options.outputs, results);

  std::cout << "ran @" << model.getEntry().name << " on "
            << (device.isSimulator ? "sim" : "cuda") << ": " << device.name
            << '\n';
  if (profile)
    profile->print(std::cout);
}

int main(int argc, char **argv) {
  try {
    Options options = Options::parse(argc, argv);
    if (options.help)
      std::cout << Options::usage;
    else if (options.version)
      std::cout << "fuse-run " FUSE_VERSION ", ABI " << FUSE_ABI_VERSION
                << '\n';
    else
      run(options);
    return EXIT_SUCCESS;
  } catch (const FileError &error) {
    std::cerr << error.path << ": error: " << error.what() << '\n';
  } catch (const std::bad_alloc &) {
    std::cerr << "fuse-run: error: out of host memory\n";
  } catch (const std::exception &error) {
    std::cerr << "fuse-run: error: " << error.what() << '\n';
  }
  return EXIT_FAILURE;
}
