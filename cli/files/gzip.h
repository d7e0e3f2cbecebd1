// Files that are gzipped as a whole.
#pragma once

#include <functional>
#include <string_view>

namespace faltung::cli {

using Sink = std::function<void(std::string_view bytes)>;

// Each reads the descriptor's file from its start, and hands on the result in parts.
void gunzip(int descriptor, const Sink& sink);
void gzip(int descriptor, const Sink& sink);

}  // namespace faltung::cli
