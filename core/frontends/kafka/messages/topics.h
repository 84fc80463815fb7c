#pragma once

// The requests that make, change and delete topics.

#include "core/frontends/kafka/messages/common.h"

namespace weir::kafka {

/// What a client wants a setting to be. No value means the default.
struct Setting {
  std::string name;
  std::optional<std::string> value;
  void fields(auto& io) { io(name, value); }
};

/// A setting as it is.
struct Described {
  enum class Source : std::int8_t { topic = 1, broker = 4, by_default = 5 };
  enum class Type : std::int8_t {
    boolean = 1,
    text = 2,
    int32 = 3,
    int64 = 5,
    fraction = 6,
    list = 7,
  };

  std::string name;
  std::string value;
  Source source = Source::by_default;
  Type type = Type::text;
  bool read_only = false;
};

struct CreateTopics {
  static constexpr Api kApi{19, "CreateTopics", 7, 5};
  struct Placement {
    std::int32_t partition = 0;
    std::vector<std::int32_t> brokers;
    void fields(auto& io) { io(partition, brokers); }
  };
  struct Wanted {
    std::string name;
    /// Each is -1 for the default.
    std::int32_t partitions = -1;
    std::int16_t replicas = -1;
    std::vector<Placement> placements{};
    std::vector<Setting> settings{};
    void fields(auto& io) { io(name, partitions, replicas, placements, settings); }
  };
  struct Shown {
    Described setting;
    void fields(auto& io) {
      io(setting.name, setting.value, setting.read_only, setting.source, /*sensitive=*/false);
    }
  };
  struct Answer {
    std::string name;
    Verdict verdict{};
    TopicId id{};
    std::int32_t partitions = -1;
    std::int16_t replicas = -1;
    std::vector<Shown> settings{};
    void fields(auto& io) {
      io(name);
      io.since(7, id);
      io(verdict.status);
      io.since(1, verdict.why);
      io.since(5, partitions, replicas, settings);
    }
  };
  using Response = Answers<Answer, 2>;

  std::vector<Wanted> topics;
  bool validate_only = false;
  void fields(auto& io) {
    io(topics);
    no_timeout(io);
    io.since(1, validate_only);
  }
};

struct DeleteTopics {
  static constexpr Api kApi{20, "DeleteTopics", 6, 4};
  struct Wanted {
    /// If there is none, the id counts.
    std::optional<std::string> name;
    TopicId id{};
    void fields(auto& io) { io(name, id); }
  };
  struct Answer {
    Wanted topic;
    Verdict verdict{};
    void fields(auto& io) {
      io(topic.name);
      io.since(6, topic.id);
      io(verdict.status);
      io.since(5, verdict.why);
    }
  };
  using Response = Answers<Answer, 1>;

  std::vector<Wanted> topics;
  void fields(auto& io) {
    std::vector<std::string> names;
    io.version >= 6 ? io(topics) : io(names);
    for (std::string& name : names) topics.push_back({std::move(name)});
    no_timeout(io);
  }
};

struct CreatePartitions {
  static constexpr Api kApi{37, "CreatePartitions", 3, 2};
  struct Placement {
    std::vector<std::int32_t> brokers;
    void fields(auto& io) { io(brokers); }
  };
  struct Wanted {
    std::string name;
    std::int32_t partitions = 0;
    std::vector<Placement> placements;
    void fields(auto& io) { io(name, partitions, placements); }
  };
  struct Answer {
    std::string name;
    Verdict verdict{};
    void fields(auto& io) { io(name, verdict); }
  };
  using Response = Answers<Answer>;

  std::vector<Wanted> topics;
  bool validate_only = false;
  void fields(auto& io) {
    io(topics);
    no_timeout(io);
    io(validate_only);
  }
};

/// What has settings.
struct Resource {
  static constexpr bool kUntagged = true;
  enum class Kind : std::int8_t { topic = 2, broker = 4, broker_logger = 8 };
  Kind kind = Kind::topic;
  std::string name;
  void fields(auto& io) { io(kind, name); }
};

struct DescribeConfigs {
  static constexpr Api kApi{32, "DescribeConfigs", 4, 4};
  struct Wanted {
    Resource resource;
    /// Empty means all.
    std::vector<std::string> names;
    void fields(auto& io) { io(resource, names); }
  };
  struct Synonym {
    const Described* setting = nullptr;
    void fields(auto& io) { io(setting->name, setting->value, setting->source); }
  };
  struct Shown {
    Described setting;
    /// The list of a setting's synonyms begins with the setting itself, and it has no others.
    bool with_synonyms = false;
    void fields(auto& io) {
      io(setting.name, setting.value, setting.read_only);
      io.version == 0 ? io(setting.source == Described::Source::by_default) : io(setting.source);
      io(/*sensitive=*/false);
      unused(io, 1, std::vector<Synonym>(with_synonyms ? 1 : 0, {&setting}));
      io.since(3, setting.type, /*documentation=*/std::optional<std::string>());
    }
  };
  struct Answer {
    Resource resource;
    Verdict verdict{};
    std::vector<Shown> settings{};
    void fields(auto& io) { io(verdict, resource, settings); }
  };
  using Response = Answers<Answer>;

  std::vector<Wanted> resources;
  bool with_synonyms = false;
  void fields(auto& io) {
    io(resources);
    io.since(1, with_synonyms);
    unused(io, 3, false);  // Whether to document them.
  }
};

struct Altered {
  Resource resource;
  Verdict verdict{};
  void fields(auto& io) { io(verdict, resource); }
};

/// The settings that it does not name go back to their defaults.
struct AlterConfigs {
  static constexpr Api kApi{33, "AlterConfigs", 2, 2};
  struct Wanted {
    Resource resource;
    std::vector<Setting> settings;
    void fields(auto& io) { io(resource, settings); }
  };
  using Response = Answers<Altered>;

  std::vector<Wanted> resources;
  bool validate_only = false;
  void fields(auto& io) { io(resources, validate_only); }
};

struct IncrementalAlterConfigs {
  static constexpr Api kApi{44, "IncrementalAlterConfigs", 1, 1};
  enum class Operation : std::int8_t { set, remove, append, subtract };
  struct Change {
    Setting setting;
    Operation operation = Operation::set;
    void fields(auto& io) { io(setting.name, operation, setting.value); }
  };
  struct Wanted {
    Resource resource;
    std::vector<Change> changes;
    void fields(auto& io) { io(resource, changes); }
  };
  using Response = Answers<Altered>;

  std::vector<Wanted> resources;
  bool validate_only = false;
  void fields(auto& io) { io(resources, validate_only); }
};

}  // namespace weir::kafka
