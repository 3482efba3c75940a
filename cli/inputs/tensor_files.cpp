#include "inputs/tensor_files.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "arrays/npy.h"
#include "media/jpeg_reader.h"
#include "media/png_reader.h"
#include "media/sound_reader.h"
#include "media/webp_reader.h"
#include "support/bytes.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  size_t offset;
  std::string_view magic;
  std::string_view what;
};

constexpr std::array<OtherFormat, 14> kOtherFormats = {{
    {0, "GIF8", "a GIF picture"},
    {0, "BM", "a BMP picture"},
    {0, "II*\0"sv, "a TIFF picture"},
    {0, "MM\0*"sv, "a TIFF picture"},
    {4, "ftyphei", "a HEIC picture"},
    {4, "ftypavif", "an AVIF picture"},
    {4, "ftyp", "an MP4, M4A or HEIF file"},
    {0, "ID3", "an MP3 file"},
    {0, "fLaC", "a FLAC file"},
    {0, "OggS", "an Ogg file"},
    {0, "version https://git-lfs", "a Git LFS pointer"},
    {0, "<", "a web page or XML"},
    {0, "{", "JSON (a file of calls goes after --calls)"},
    {0, "\x80", "a Python pickle"},
}};

[[noreturn]] void refuse_format(std::string_view bytes) {
  require(!bytes.empty(), "the file is empty");
  constexpr std::string_view kWanted = "a tensor is read from a .npy, .npz, JPEG, PNG, WebP or WAV file";
  for (const OtherFormat& format : kOtherFormats) {
    require(!has_at(bytes, format.offset, format.magic), "this looks like {}, but {}", format.what, kWanted);
  }
  fail("the file starts with {}, but {}", excerpt(bytes, 16), kWanted);
}

/// A path that can't be looked at counts as there, so that opening it gives the reason.
bool path_exists(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 || errno == EACCES;
}

/// The colon between an existing archive and the name of an array, both of which may have colons of their own.
size_t member_separator(const std::string& location) {
  if (path_exists(location)) return std::string::npos;
  size_t colon = location.find(':');
  while (colon != std::string::npos && !path_exists(location.substr(0, colon))) colon = location.find(':', colon + 1);
  return colon;
}

Tensor only_array(const NpzReader& archive, const std::string& path) {
  const std::vector<std::string> names = archive.names();
  require(!names.empty(), "the zip archive holds no NumPy arrays; save a tensor with numpy.save, not torch.save");
  require(names.size() == 1, "the archive holds {}; pick one, as in {}:{}", archive.describe_names(), path,
          printable(names[0]));
  return archive.read(names[0]);
}

}  // namespace

std::string TensorFiles::resolve(const std::string& location) const {
  return location.starts_with('/') ? location : folder_ + location;
}

bool TensorFiles::exists(const std::string& location) const {
  const std::string resolved = resolve(location);
  return path_exists(resolved.substr(0, member_separator(resolved)));
}

Tensor TensorFiles::read(const std::string& location) {
  require(!location.empty() && location.find('\0') == std::string::npos, "{} is not a path", excerpt(location));
  const std::string resolved = resolve(location);
  const size_t colon = member_separator(resolved);
  const std::string path = resolved.substr(0, colon);
  sources_.push_back({path, {}});
  return concerning(printable(path), [&] {
    return colon == std::string::npos ? read_whole(path) : read_member(path, resolved.substr(colon + 1));
  });
}

Tensor TensorFiles::read_whole(const std::string& path) {
  std::string bytes = read_file(path);
  if (is_npy(bytes)) return read_npy(bytes);
  if (is_jpeg(bytes)) return to_tensor(read_jpeg(bytes), media_.picture);
  if (is_png(bytes)) return to_tensor(read_png(bytes), media_.picture);
  if (is_webp(bytes)) return to_tensor(read_webp(bytes), media_.picture);
  if (is_wav(bytes)) return read_sound(bytes);
  if (!is_npz(bytes)) refuse_format(bytes);
  return only_array(NpzReader(std::move(bytes)), path);
}

Tensor TensorFiles::read_sound(std::string_view bytes) {
  const Waveform sound = read_wav(bytes);
  const int rate = media_.sample_rate.value_or(sound.rate);
  sources_.back().note = fmt::format("{} Hz{}", sound.rate,
                                     rate != sound.rate   ? fmt::format(", resampled to {} Hz", rate)
                                     : media_.sample_rate ? ""
                                                          : "; if the model takes another rate, give --sample-rate");
  return to_tensor(resampled(sound, rate));
}

Tensor TensorFiles::read_member(const std::string& path, const std::string& name) {
  auto archive = archives_.find(path);
  if (archive == archives_.end()) archive = archives_.emplace(path, NpzReader(read_file(path))).first;
  return archive->second.read(name);
}

}  // namespace penlight::cli
