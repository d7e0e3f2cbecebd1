#include "commands/jobs.h"

#include <filesystem>
#include <map>

#include "files/output_file.h"
#include "messages.h"

namespace faltung::cli {
namespace {

namespace fs = std::filesystem;

bool writes_to_folder(const FileArguments& arguments) {
  std::error_code ignored;
  const std::string& output = arguments.output;
  if (output.ends_with('/') || fs::is_directory(output, ignored)) return true;
  if (arguments.inputs.size() == 1) return false;
  if (output.empty() || is_stream(output) || fs::exists(output, ignored) ||
      format_by_extension(output)) {
    throw UsageError("with several inputs, such as \"" + arguments.inputs[0] + "\" and \"" +
                     arguments.inputs[1] + "\", -o must name a folder, not \"" + output + "\"");
  }
  return true;
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

std::vector<std::string> outputs_in_folder(const FileArguments& arguments) {
  std::map<fs::path, std::string> originals;
  for (const std::string& input : arguments.inputs) originals.emplace(resolved(input), input);
  std::map<fs::path, std::string> taken;
  std::vector<std::string> outputs;
  for (const std::string& input : arguments.inputs) {
    if (is_stream(input))
      throw UsageError(input + " has no name to give its output; name a file with -o");
    fs::path output = arguments.output / fs::path(input).filename();
    if (arguments.format && format_by_extension(output) != arguments.format) {
      if (named_gzipped(output)) output.replace_extension();
      output.replace_extension(extension_of(*arguments.format));
    }
    const fs::path real = resolved(output);
    if (const auto original = originals.find(real); original != originals.end()) {
      throw UsageError("the output folder holds the input " + original->second +
                       ", which would be replaced; to do that, name the file itself with -o");
    }
    if (const auto [other, is_new] = taken.emplace(real, input); !is_new) {
      throw UsageError(other->second + " and " + input + " would both be written to " +
                       output.string());
    }
    outputs.push_back(output);
  }
  return outputs;
}

// A name without an extension may have been meant for a folder, unless it is a file's already.
void check_named(const std::string& output, std::optional<Format> flag) {
  std::error_code ignored;
  if (flag || output.empty() || fs::path(output).has_extension() || is_stream(output) ||
      fs::exists(output, ignored))
    return;
  throw UsageError("is " + output + " a file or a folder? Give it an extension, such as " + output +
                   ".tif, or end it in a slash, as in " + output + "/");
}

// Under any other name, a .npy file stays one.
Job job_for(const std::string& path, const std::string& output, std::optional<Format> flag,
            bool named_by_user, Progress& progress) {
  InputFile input(path);
  const std::optional<Format> own = input.format();
  if (!own) throw Error(path + ": not a PNG, JPEG, TIFF, FITS or .npy file");
  std::optional<Format> format = flag ? flag : format_by_extension(output);
  if (named_by_user && own != Format::npy) format = requested_format(output, flag);
  return {std::move(input), output, format.value_or(*own), progress};
}

}  // namespace

std::optional<Format> requested_format(const std::string& output, std::optional<Format> flag) {
  const std::optional<Format> named = format_by_extension(output);
  if (flag && named && flag != named)
    throw UsageError("--format asks for " + name_of(*flag) + ", but the output is " + output);
  if (!flag && !named && fs::path(output).has_extension()) {
    throw UsageError("cannot tell the format of " + output +
                     "; end it in .png, .jpg, .tif, .fits or .npy, or give --format");
  }
  return flag ? flag : named;
}

void for_each_job(const FileArguments& arguments, const std::function<void(Job&)>& work) {
  const bool to_folder = writes_to_folder(arguments);
  const std::vector<std::string> outputs =
      to_folder ? outputs_in_folder(arguments) : std::vector{arguments.output};
  if (!to_folder) check_named(arguments.output, arguments.format);
  const std::string total = std::to_string(outputs.size());
  Progress progress(outputs.size());
  int failures = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    try {
      progress.begin(i, fs::path(arguments.inputs[i]).filename());
      Job job = job_for(arguments.inputs[i], outputs[i], arguments.format, !to_folder, progress);
      std::error_code error;
      if (to_folder) fs::create_directories(arguments.output, error);
      if (error) throw Error(arguments.output + ": cannot make the folder: " + error.message());
      check_writable(job.output);
      work(job);
    } catch (const Error& error) {
      if (outputs.size() == 1) throw;
      progress.erase();
      tell(error.what());
      ++failures;
    }
  }
  if (failures > 0) throw Error(std::to_string(failures) + " of " + total + " inputs failed");
}

}  // namespace faltung::cli
