#include "files/gzip.h"

#include <unistd.h>

#include <memory>
#include <string>

#include "messages.h"

#ifdef FALTUNG_IMAGES
#include <zlib.h>
#endif

namespace faltung::cli {

#ifdef FALTUNG_IMAGES

namespace {

constexpr unsigned kChunkBytes = 1 << 18;

}  // namespace

void gunzip(int descriptor, const Sink& sink) {
  lseek(descriptor, 0, SEEK_SET);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(dup(descriptor), "rb"), gzclose);
  if (!file) fail_with_errno("cannot read");
  gzbuffer(file.get(), kChunkBytes);
  std::string chunk(kChunkBytes, '\0');
  for (int count = 0; (count = gzread(file.get(), chunk.data(), kChunkBytes)) > 0;)
    sink({chunk.data(), static_cast<std::size_t>(count)});
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) fail_with_errno("cannot read");
  if (status != Z_OK) throw Error("the gzipped file is damaged or truncated");
}

void gzip(int descriptor, const Sink& sink) {
  constexpr int kWindowWithGzipHeader = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;  // zlib's default.
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWindowWithGzipHeader, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw MemoryError("cannot start zlib");
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, deflateEnd);
  std::string plain(kChunkBytes, '\0');
  std::string packed(kChunkBytes, '\0');
  for (ssize_t count = 1, offset = 0; count > 0; offset += count) {
    count = pread(descriptor, plain.data(), kChunkBytes, offset);
    if (count < 0) fail_with_errno("cannot read a temporary file");
    stream.next_in = reinterpret_cast<Bytef*>(plain.data());
    stream.avail_in = static_cast<uInt>(count);
    do {
      stream.next_out = reinterpret_cast<Bytef*>(packed.data());
      stream.avail_out = kChunkBytes;
      deflate(&stream, count > 0 ? Z_NO_FLUSH : Z_FINISH);
      sink({packed.data(), kChunkBytes - stream.avail_out});
    } while (stream.avail_out == 0);
  }
}

#else

void gunzip(int /*descriptor*/, const Sink& /*sink*/) { refuse_images(); }
void gzip(int /*descriptor*/, const Sink& /*sink*/) { refuse_images(); }

#endif

}  // namespace faltung::cli
