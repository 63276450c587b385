-- A Wireshark dissector for libdive: the clear header of a datagram, and the frames of proxies with
-- the datagrams bundled in them. docs/protocol.md gives the format, and docs/networking.md the use.

-- luacheck: read globals base DissectorTable expert Proto ProtoExpert ProtoField UInt64

local PORT, VERSION = 23398, 1
local RTP_V2, ADDRESSED, IN_GROUP, FIRST_PAYLOAD_TYPE = 0x80, 1, 0x80, 96
local SIGNAL, BUNDLE, MARK = 0x44, 0x45, 0x47
-- The bytes that every version starts with; a plain header; a frame's kind and pass; the tag.
local COMMON_LEN, HEADER_LEN, FRAME_LEN, TAG_LEN = 17, 30, 9, 12

local CLASSES = {
    [0] = "Update", "Beacon", "Request", "Repair", "Digest", "Query", "Fragment", "Want", "Flush",
    "Confirm", "Ping", "Pong", "Lease", "Refresh", "Report", "Retired",
    [16] = "Seek", [17] = "Hello", [18] = "Probe", [19] = "Answer", [20] = "Tick", [21] = "Hail",
    [22] = "Enlist", [23] = "Grant", [24] = "Grab", [25] = "Mail", [26] = "Notice",
    [27] = "Delivery", [28] = "Audio", [29] = "Video",
}
local SIGNALS = { [0] = "Call", "Reply", "Challenge", "Refusal", "Wishes", "Beacon" }
local MARKS = { [0] = "Mark", "Echo" }
local REFUSALS = { [0] = "no token", "full" }

local dive = Proto("dive", "libdive")
local fields = {
    class = ProtoField.uint8("dive.class", "Class", base.DEC, CLASSES),
    world = ProtoField.uint32("dive.world", "World tag", base.HEX),
    version = ProtoField.uint8("dive.version", "Version"),
    key_id = ProtoField.uint8("dive.key_id", "Key id", base.HEX),
    sender = ProtoField.uint64("dive.sender", "Sender", base.HEX),
    sequence = ProtoField.uint64("dive.sequence", "Sequence"),
    time = ProtoField.uint64("dive.time", "World time in microseconds"),
    epoch = ProtoField.uint16("dive.epoch", "Epoch", base.HEX),
    group = ProtoField.uint64("dive.group", "Group", base.HEX),
    recipient = ProtoField.uint32("dive.recipient", "Recipient", base.HEX),
    body = ProtoField.bytes("dive.body", "Body"),
    tag = ProtoField.bytes("dive.tag", "Authentication tag"),
    frame = ProtoField.uint8("dive.frame", "Frame", base.HEX,
        { [SIGNAL] = "Signal", [BUNDLE] = "Bundle" }),
    pass = ProtoField.uint64("dive.pass", "Pass", base.HEX),
    signal = ProtoField.uint8("dive.signal", "Signal", base.DEC, SIGNALS),
    refusal = ProtoField.uint8("dive.refusal", "Refusal", base.DEC, REFUSALS),
    mark = ProtoField.uint8("dive.mark", "Mark", base.DEC, MARKS),
    length = ProtoField.uint16("dive.length", "Length of the next datagram"),
}
dive.fields = fields

local short = ProtoExpert.new("dive.short", "Cut short, or not a datagram",
    expert.group.MALFORMED, expert.severity.ERROR)
local newer = ProtoExpert.new("dive.newer", "A newer protocol version",
    expert.group.UNDECODED, expert.severity.WARN)
dive.experts = { short, newer }

local function byte(bytes, offset)
    return bytes(offset, 1):uint()
end

local function is_datagram(bytes)
    return bytes:len() >= COMMON_LEN
        and (byte(bytes, 0) == RTP_V2 or byte(bytes, 0) == RTP_V2 + ADDRESSED)
        and byte(bytes, 1) % IN_GROUP >= FIRST_PAYLOAD_TYPE
        and byte(bytes, 16) >= VERSION
end

local function is_mark(bytes)
    return bytes:len() >= 4 and byte(bytes, 0) == MARK and byte(bytes, 1) <= 1
end

local function is_frame(bytes)
    return bytes:len() > FRAME_LEN and (byte(bytes, 0) == SIGNAL or byte(bytes, 0) == BUNDLE)
end

-- Adds a field whose low bits are in the RTP header and whose high bits come later.
local function add_split(tree, field, low, high)
    local value = high:uint64():lshift(8 * low:len()) + low:uint64()
    tree:add(field, low, value)
    return value
end

-- Each of these three adds to `parent`, and returns a few words for the packet list.
local function add_datagram(parent, bytes)
    local tree = parent:add(dive, bytes)
    if not is_datagram(bytes) then
        tree:add_proto_expert_info(short)
        return "Malformed"
    end
    tree:add(fields.world, bytes(12, 4))
    tree:add(fields.version, bytes(16, 1))
    if byte(bytes, 16) > VERSION then
        tree:add_proto_expert_info(newer)
        return "Version " .. byte(bytes, 16)
    end
    local in_group, addressed = byte(bytes, 1) >= IN_GROUP, byte(bytes, 0) ~= RTP_V2
    local size = HEADER_LEN + (in_group and 5 or 0) + (addressed and 4 or 0)
    local tag_len = bytes:len() > COMMON_LEN and byte(bytes, 17) ~= 0 and TAG_LEN or 0
    if bytes:len() < size + tag_len then
        tree:add_proto_expert_info(short)
        return "Malformed"
    end

    local class = byte(bytes, 1) % IN_GROUP - FIRST_PAYLOAD_TYPE
    tree:add(fields.class, bytes(1, 1), class)
    tree:add(fields.key_id, bytes(17, 1)):append_text(tag_len == 0 and " (open)" or " (sealed)")
    local sender = add_split(tree, fields.sender, bytes(8, 4), bytes(18, 4))
    local sequence = add_split(tree, fields.sequence, bytes(2, 2), bytes(22, 4))
    add_split(tree, fields.time, bytes(4, 4), bytes(26, 2))
    tree:add(fields.epoch, bytes(28, 2))
    local summary = string.format("%s %s from %s",
        CLASSES[class] or "Class " .. class, tostring(sequence), sender:tohex())
    if in_group then
        tree:add(fields.group, bytes(HEADER_LEN, 5), bytes(HEADER_LEN, 5):uint64())
        summary = summary .. " in " .. bytes(HEADER_LEN, 5):bytes():tohex(true)
    else
        tree:add(fields.group, UInt64(0)):set_generated():append_text(" (the world's own)")
    end
    if addressed then
        tree:add(fields.recipient, bytes(size - 4, 4))
    end
    if bytes:len() > size + tag_len then
        tree:add(fields.body, bytes(size, bytes:len() - size - tag_len))
    end
    if tag_len > 0 then
        tree:add(fields.tag, bytes(bytes:len() - tag_len, tag_len))
    end
    tree:append_text(", " .. summary)
    return summary
end

local function add_bundle(parent, bytes)
    local offset, summaries = FRAME_LEN, {}
    while offset < bytes:len() do
        local left = bytes:len() - offset - 2
        local length = left >= 0 and bytes(offset, 2):uint() or 0
        if length == 0 or length > left then
            parent:add_proto_expert_info(short)
            summaries[#summaries + 1] = "Malformed"
            break
        end
        parent:add(fields.length, bytes(offset, 2))
        local part = bytes(offset + 2, length)
        if is_mark(part) then
            parent:add(fields.mark, part(1, 1))
            summaries[#summaries + 1] = MARKS[byte(part, 1)]
        else
            summaries[#summaries + 1] = add_datagram(parent, part)
        end
        offset = offset + 2 + length
    end
    return "Bundle: " .. table.concat(summaries, "; ")
end

local function add_signal(parent, bytes)
    local number = byte(bytes, FRAME_LEN)
    parent:add(fields.signal, bytes(FRAME_LEN, 1))
    if bytes:len() > FRAME_LEN + 1 then
        local is_refusal = SIGNALS[number] == "Refusal"
        parent:add(is_refusal and fields.refusal or fields.body,
            is_refusal and bytes(FRAME_LEN + 1, 1) or bytes(FRAME_LEN + 1))
    end
    return "Signal: " .. (SIGNALS[number] or number)
end

function dive.dissector(buffer, packet, root)
    if buffer:len() == 0 then
        return 0
    end
    local bytes = buffer()
    local summary
    if is_frame(bytes) then
        local tree = root:add(dive, bytes, "libdive, a proxy's frame")
        tree:add(fields.frame, bytes(0, 1))
        tree:add_le(fields.pass, bytes(1, 8))
        summary = (byte(bytes, 0) == BUNDLE and add_bundle or add_signal)(tree, bytes)
    elseif is_datagram(bytes) then
        summary = add_datagram(root, bytes)
    else
        return 0
    end
    packet.cols.protocol = "DIVE"
    packet.cols.info = summary
    return buffer:len()
end

-- Unicast and proxies use any port, so there the bytes alone must tell them from other traffic.
local function is_likely(bytes)
    if not is_frame(bytes) then
        return is_datagram(bytes) and bytes:len() >= HEADER_LEN and byte(bytes, 16) == VERSION
            and CLASSES[byte(bytes, 1) % IN_GROUP - FIRST_PAYLOAD_TYPE] ~= nil
    elseif byte(bytes, 0) == SIGNAL then
        return SIGNALS[byte(bytes, FRAME_LEN)] ~= nil and bytes:len() > FRAME_LEN + 1
    end
    local left = bytes:len() - FRAME_LEN - 2
    return left > 0 and bytes(FRAME_LEN, 2):uint() <= left
        and (is_datagram(bytes(FRAME_LEN + 2)) or is_mark(bytes(FRAME_LEN + 2)))
end

DissectorTable.get("udp.port"):add(PORT, dive)
dive:register_heuristic("udp", function(buffer, packet, root)
    return buffer:len() > 0 and is_likely(buffer()) and dive.dissector(buffer, packet, root) > 0
end)
