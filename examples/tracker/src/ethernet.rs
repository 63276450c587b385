//! A driver for the board's LAN9118 Ethernet controller.

use dive_core::TRACKER_DATAGRAM;
use smoltcp::phy::{Device, DeviceCapabilities, RxToken, TxToken};
use smoltcp::time::Instant;
use smoltcp::wire::EthernetAddress;

use crate::board::Register;

/// The largest datagram, under the headers of Ethernet, IPv4 and UDP.
const MAX_FRAME: usize = 14 + 20 + 8 + TRACKER_DATAGRAM;
/// The controller deals in words, and leaves a frame's checksum on.
const FRAME_WORDS: usize = (MAX_FRAME + 4).div_ceil(4);

const RX_DATA: Register = Register(0x4020_0000);
const TX_DATA: Register = Register(0x4020_0020);
const RX_STATUS: Register = Register(0x4020_0040);
const TX_CONFIG: Register = Register(0x4020_0070);
const RX_QUEUE: Register = Register(0x4020_007c);
const TX_QUEUE: Register = Register(0x4020_0080);
const MAC_COMMAND: Register = Register(0x4020_00a4);
const MAC_DATA: Register = Register(0x4020_00a8);

const RX_ERROR: u32 = 1 << 15;
const TX_ON_WITHOUT_STATUS: u32 = 0b110;
const TX_WHOLE_FRAME: u32 = 0b11 << 12;
const MAC_BUSY: u32 = 1 << 31;
const MAC_READ: u32 = 1 << 30;
const MAC_CONTROL: u32 = 1;
const MAC_ADDRESS_HIGH: u32 = 2;
const MAC_ADDRESS_LOW: u32 = 3;
/// It passes only its own address and broadcasts, since a tracker needs no multicast.
const MAC_SEND_AND_RECEIVE: u32 = 0b1100;

pub struct Ethernet {
    frame: [[u8; 4]; FRAME_WORDS],
}

pub struct Arrived<'a>(&'a [u8]);

pub struct Sender;

impl Ethernet {
    pub fn start() -> Self {
        MAC_DATA.write(MAC_SEND_AND_RECEIVE);
        command_mac(MAC_CONTROL);
        TX_CONFIG.write(TX_ON_WITHOUT_STATUS);
        Self { frame: [[0; 4]; _] }
    }

    pub fn address(&self) -> EthernetAddress {
        let [a, b, c, d] = command_mac(MAC_READ | MAC_ADDRESS_LOW).to_le_bytes();
        let [e, f, _, _] = command_mac(MAC_READ | MAC_ADDRESS_HIGH).to_le_bytes();
        EthernetAddress([a, b, c, d, e, f])
    }
}

fn command_mac(command: u32) -> u32 {
    MAC_COMMAND.write(MAC_BUSY | command);
    while MAC_COMMAND.read() & MAC_BUSY != 0 {}
    MAC_DATA.read()
}

impl Device for Ethernet {
    type RxToken<'a> = Arrived<'a>;
    type TxToken<'a> = Sender;

    fn receive(&mut self, _: Instant) -> Option<(Arrived<'_>, Sender)> {
        while RX_QUEUE.read() >> 16 & 0xff > 0 {
            let status = RX_STATUS.read();
            let len = status as usize >> 16 & 0x3fff;
            // A frame that is too long must be read all the same.
            for index in 0..len.div_ceil(4) {
                self.frame[index % FRAME_WORDS] = RX_DATA.read().to_le_bytes();
            }
            if status & RX_ERROR == 0 && (4..=MAX_FRAME + 4).contains(&len) {
                return Some((Arrived(&self.frame.as_flattened()[..len - 4]), Sender));
            }
        }
        None
    }

    fn transmit(&mut self, _: Instant) -> Option<Sender> {
        Some(Sender)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.max_transmission_unit = MAX_FRAME;
        capabilities
    }
}

impl RxToken for Arrived<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

impl TxToken for Sender {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, write: F) -> R {
        // smoltcp's reply to a datagram for a closed port can be as long as IPv4 lets it.
        let mut frame = [[0; 4]; (14 + 576_usize).div_ceil(4)];
        let result = write(&mut frame.as_flattened_mut()[..len]);
        let words = &frame[..len.div_ceil(4)];
        while (TX_QUEUE.read() as usize & 0xffff) < 4 * (2 + words.len()) {}
        TX_DATA.write(TX_WHOLE_FRAME | len as u32);
        TX_DATA.write(len as u32);
        words.iter().for_each(|&word| TX_DATA.write(u32::from_le_bytes(word)));
        result
    }
}
