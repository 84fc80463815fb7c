#include "core/partition/transfer/image_fetch.h"

#include <fmt/core.h>

#include <utility>

namespace weir::partition {

bool ImageFetch::has_room() const {
  constexpr std::size_t kMaxFetches = 8;
  return context_.usage.image_fetches < kMaxFetches;
}

void ImageFetch::finish(std::optional<Fetched> fetched) {
  --context_.usage.image_fetches;
  std::exchange(done_, nullptr)(std::move(fetched));
}

void ImageFetch::begin(Address donor, LogIndex at_least, Done done) {
  ++context_.usage.image_fetches;
  done_ = std::move(done);
  fetched_ = {{}, donor, Term()};
  ask_image(at_least);
}

void ImageFetch::ask_image(LogIndex index) {
  asker_.ask(fetched_.donor, AskImage{index, encoded_.size()}, [this](Donation& donation) {
    const auto* part = std::get_if<ImagePart>(&donation.body);
    if (part == nullptr || part->bytes.empty()) return abandon();
    encoded_.append(part->bytes.view());
    if (encoded_.size() < part->total) return ask_image(part->index);
    std::optional<storage::Image> image =
        decode<storage::Image>(Bytes(std::exchange(encoded_, {})));
    if (!image) return abandon();
    fetched_.image = std::move(*image);
    fetched_.donor_term = part->term;
    file_ = fetched_.image.files.begin();
    next_file();
  });
}

void ImageFetch::next_file() {
  for (; file_ != fetched_.image.files.end(); ++file_) {
    if (files_.gone(file_->first)) return abandon_overtaken();
    // A longer copy is left from a later image. Nothing has vouched for it, so it is taken again.
    if (files_.held(file_->first).size > file_->second.size) files_.distrust(file_->first);
    const storage::FilePrefix have = files_.held(file_->first);
    if (have.size > file_->second.size) return abandon_overtaken();
    if (have.size < file_->second.size) {
      context_.tracer.probe(Probe::image_extends_local_files, have.size > 0);
      return copy_file(have);
    }
    if (have != file_->second) {
      context_.tracer.probe(Probe::copy_failed_its_checksum);
      context_.tracer.notice(trace::Level::error,
                             fmt::format("the copy of '{}' from node {} fails its checksum",
                                         files_.name(file_->first), fetched_.donor.node));
      files_.distrust(file_->first);
      context_.transport.send(fetched_.donor.node,
                              {group_, fetched_.donor.group, Doubt{file_->first}});
      return abandon();
    }
  }
  finish(std::exchange(fetched_, {}));
}

void ImageFetch::copy_file(storage::FilePrefix have) {
  if (context_.transport.disk_full(context_.self)) return abandon();
  asker_.ask(fetched_.donor, AskFile{file_->first, have.size, file_->second.size},
             [this, have](Donation& donation) {
               const auto* part = std::get_if<FilePart>(&donation.body);
               if (files_.gone(file_->first)) return abandon_overtaken();
               if (part == nullptr || part->bytes.empty()) return abandon();
               files_.copy_in(file_->first, have, part->bytes, lifetime_.guard([this] {
                 const storage::FilePrefix now = files_.held(file_->first);
                 now.size < file_->second.size ? copy_file(now) : next_file();
               }));
             });
}

void ImageFetch::abandon_overtaken() {
  context_.tracer.probe(Probe::image_overtaken);
  abandon();
}

void ImageFetch::abandon() {
  context_.tracer.probe(Probe::image_fetch_abandoned);
  encoded_ = std::string();
  fetched_ = {};
  finish(std::nullopt);
}

}  // namespace weir::partition
