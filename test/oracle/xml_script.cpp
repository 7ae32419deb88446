// Spells out MSCCL steps. A block is one thread and a chunk one cell; one tile stands for all of them.
#include <algorithm>

#include "test/oracle/script.h"
#include "test/oracle/xml_plan.h"

namespace planverify::oracle {
namespace {

struct Connection {
  struct End {
    int owner = -1;  ///< The thread that uses it.
    std::size_t messages = 0;
  };
  struct Message {
    int firstCell;
    int chunks;
  };
  End sending;
  End receiving;
  std::vector<Message> messages;
};

/// The counters and cells of one message, as one of its ends sees them.
struct Passage {
  int filled = 0;
  int freed = 0;
  int firstCell = 0;
};

class XmlScripter {
 public:
  XmlScripter(const XmlPlan& plan, std::int64_t bytes, Script& script)
      : plan_(plan),
        script_(script),
        pieceChunks_(plan.chunksPerMessage(bytes / plan.chunks)),
        threads_(plan.ranks.size()) {
    for (int rank = 0; rank < script.call().ranks; ++rank) {
      script.addScratch(rank, std::max(0, plan.ranks[rank].scratchChunks));
      threads_[rank].resize(plan.ranks[rank].blocks.size());
      for (int& thread : threads_[rank]) thread = script.addThread(rank);
    }
  }

  void addRank(int rank) {
    rank_ = rank;
    const std::vector<XmlBlock>& blocks = plan_.ranks[rank].blocks;
    // Each wait has a counter of its own, which the step that releases it raises.
    std::map<std::pair<int, int>, std::vector<int>> released;
    forEachStep([&](int block, int position, const XmlStep& step) {
      if (step.awaitedBlock < 0) return;
      const std::vector<XmlStep>& awaited = blocks.at(step.awaitedBlock).steps;
      for (int at = std::max(0, step.awaitedStep); at < static_cast<int>(awaited.size()); ++at) {
        if (!awaited[at].publishes || awaited[at].isNop()) continue;
        released[{step.awaitedBlock, at}].push_back(dependencyOf(block, position));
        break;
      }
    });
    forEachStep([&](int block, int position, const XmlStep& step) {
      script_.beginOp(rank, block, position, step.type);
      thread_ = threads_[rank][block];
      if (step.awaitedBlock >= 0) add(Action::Wait, dependencyOf(block, position));
      for (int done = 0; done < step.chunks && !step.isNop(); done += pieceChunks_) {
        addPiece(blocks[block], step, done, std::min(pieceChunks_, step.chunks - done));
      }
      for (const int counter : released[{block, position}]) add(Action::Post, counter);
    });
  }

 private:
  template <typename Visit>
  void forEachStep(const Visit& visit) const {
    int id = 0;
    for (const XmlBlock& block : plan_.ranks[rank_].blocks) {
      int position = 0;
      for (const XmlStep& step : block.steps) visit(id, position++, step);
      ++id;
    }
  }

  int dependencyOf(int block, int position) { return script_.counter({'D', rank_, block, position}); }
  void add(Action action, int target, bool startsSum = false) {
    script_.add(thread_, {action, target, 0, startsSum});
  }

  Passage nextMessage(int sender, int receiver, int channel, Connection::End Connection::*side, int chunks) {
    require(sender >= 0 && receiver >= 0, "the step's block has no such peer");
    Connection& connection = connections_[{sender, receiver, channel}];
    Connection::End& end = connection.*side;
    if (end.owner >= 0 && end.owner != thread_) {
      script_.report(&Judgement::unordered, "shares its end of a connection with another block");
    }
    end.owner = thread_;
    if (end.messages == connection.messages.size()) {
      connection.messages.push_back({script_.addCells(chunks), chunks});
    }
    Connection::Message message = connection.messages[end.messages++];
    if (message.chunks != chunks) {
      script_.report(&Judgement::wrongResult, "disagrees with its peer on the length of a message");
      message.firstCell = script_.addCells(chunks);
    }
    return {script_.counter({'M', sender, receiver, channel}),
            script_.counter({'F', sender, receiver, channel}, plan_.fifoDepth()), message.firstCell};
  }

  void addPiece(const XmlBlock& block, const XmlStep& step, int done, int chunks) {
    Passage in;
    Passage out;
    if (step.receives()) {
      in = nextMessage(block.receivePeer, rank_, block.channel, &Connection::receiving, chunks);
      add(Action::Wait, in.filled);
    }
    if (step.sends()) {
      out = nextMessage(rank_, block.sendPeer, block.channel, &Connection::sending, chunks);
      add(Action::Wait, out.freed);
    }
    const auto source = [&](int at) {
      return script_.cellOf({rank_, step.sourceBuffer, step.source + done + at});
    };
    const auto target = [&](int at) {
      return script_.cellOf({rank_, step.targetBuffer, step.target + done + at});
    };
    if (step.readsSource() && step.writesTarget()) {
      for (int at = 1; at < chunks; ++at) {
        if (source(at) != target(0) && target(at) != source(0)) continue;
        script_.report(&Judgement::unordered, "writes chunks that other threads of its block read");
      }
    }

    const bool writesAfterSending = plan_.protocol == "LL" && step.sends() && step.writesTarget();
    for (int at = 0; at < chunks; ++at) {
      if (step.receives()) add(Action::Load, in.firstCell + at, true);
      if (step.readsSource()) add(Action::Load, source(at), !step.receives());
      if (step.type == "re") add(Action::Load, target(at));
      if (step.sends()) add(Action::Store, out.firstCell + at);
      if (step.writesTarget() && !writesAfterSending) add(Action::Store, target(at));
    }
    if (step.sends()) add(Action::Post, out.filled);
    for (int at = 0; at < chunks && writesAfterSending; ++at) {
      add(Action::Load, out.firstCell + at, true);
      add(Action::Store, target(at));
    }
    if (step.receives()) add(Action::Post, in.freed);
  }

  const XmlPlan& plan_;
  Script& script_;
  int pieceChunks_;
  std::vector<std::vector<int>> threads_;
  std::map<std::array<int, 3>, Connection> connections_;
  int rank_ = 0;
  int thread_ = 0;
};

}  // namespace

std::vector<Script> scriptsOfXml(const std::string& planText, std::int64_t bytes, Judgement& judgement) {
  const XmlPlan plan = readXmlPlan(planText);
  require(plan.chunks > 0 && bytes > 0 && bytes % plan.chunks == 0, "the plan does not admit this size");
  std::vector<Script> scripts;
  for (const bool inPlace : {true, false}) {
    if (!(inPlace ? plan.inPlace : plan.outOfPlace)) continue;
    const Call call{collectiveNamed(plan.collective), static_cast<int>(plan.ranks.size()), inPlace,
                    plan.chunks};
    Script& script = scripts.emplace_back(call, judgement);
    XmlScripter scripter(plan, bytes, script);
    script.addLaunches([&](int rank) { scripter.addRank(rank); });
  }
  require(!scripts.empty(), "the plan declares no placement");
  return scripts;
}

}  // namespace planverify::oracle
