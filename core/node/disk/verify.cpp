#include "core/node/disk/verify.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "core/node/disk/data_directory.h"

namespace weir::node {
namespace {

constexpr std::uint64_t kVerifiedAtOnce = std::uint64_t{4} << 20U;

class Verification {
 public:
  Verification(Disk& disk, std::function<void(Verdict)> done)
      : done_(std::move(done)), volume_(disk, {}, [this](const Error& why) {
          verdict_.problems.push_back(why);
          done_(verdict_);
        }) {
    inspect_directory(volume_, [this](const OpenedDirectory& opened) {
      verdict_.node = opened.identity.member.node;
      verdict_.replicas = opened.recovered.replicas.size();
      verdict_.files = opened.recovered.files_read;
      verdict_.bytes = opened.recovered.bytes_read;
      verdict_.problems = opened.recovered.damage;
      if (opened.identity.forgetful) verdict_.problems.push_back(older_copy());
      for (const auto& [group, why] : opened.recovered.lost) verdict_.problems.push_back(why);
      for (const auto& [group, replica] : opened.recovered.replicas) {
        for (const auto& [file, prefix] : replica.snapshot.files) {
          unread_.emplace_back(storage::file_name(group, file), prefix);
        }
      }
      read_on({});
    });
  }

 private:
  void read_on(storage::FilePrefix read) {
    if (unread_.empty()) return done_(verdict_);
    const auto& [name, expected] = unread_.front();
    const std::uint64_t size = std::min(expected.size - read.size, kVerifiedAtOnce);
    volume_.read(name, read.size, size, [this, read, size](const Result<Bytes>& bytes) {
      const auto& [file, whole] = unread_.front();
      const storage::FilePrefix further = bytes ? read.extended(bytes->view()) : read;
      verdict_.bytes += further.size - read.size;
      if (bytes && bytes->size() == size && further.size < whole.size) return read_on(further);
      if (!bytes) verdict_.problems.push_back(bytes.error());
      if (bytes && further != whole) {
        verdict_.problems.push_back(storage::damaged(file, "it fails its checksum"));
      }
      if (further != whole) verdict_.mendable = true;
      ++verdict_.files;
      unread_.pop_front();
      read_on({});
    });
  }

  std::function<void(Verdict)> done_;
  Verdict verdict_;
  std::deque<std::pair<std::string, storage::FilePrefix>> unread_;
  storage::Volume volume_;
};

}  // namespace

std::shared_ptr<void> verify(Disk& disk, std::function<void(Verdict)> done) {
  return std::make_shared<Verification>(disk, std::move(done));
}

}  // namespace weir::node
