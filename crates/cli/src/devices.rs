//! `hashmill devices`.

use anyhow::Result;
use hashmill::Level;
use hashmill::device::{self, Backend, DeviceProperties, Doubles};
use indicatif::HumanBytes;
use serde_json::{Value, json};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::flags::Common;
use crate::outcome::Outcome;
use crate::output::{printable, say, table};

fn cpu() -> Result<Value> {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()))?;
    Ok(json!({
        "id": "cpu",
        "name": system.cpus().first().map_or("CPU", |cpu| cpu.brand().trim()),
        "memory": system.total_memory(),
        "units": std::thread::available_parallelism().map_or(1, usize::from),
        "levels": Level::available().map(|level| format!("cpu:{level}")).collect::<Vec<_>>(),
    }))
}

fn gpu(properties: &DeviceProperties) -> Value {
    json!({
        "id": properties.id.to_string(),
        "name": properties.name,
        "memory": properties.memory,
        "units": properties.compute_units,
        "pci": properties.pci.map(|address| address.to_string()),
        "driver": properties.driver,
        "fast_fp64": properties.doubles == Doubles::Fast,
        "watchdog": properties.has_watchdog,
        "integrated": properties.is_gpu && properties.shares_host_memory,
        "unusable": properties.obstacle.as_ref().map(ToString::to_string),
    })
}

fn row(device: &Value) -> [String; 6] {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let levels =
        device["levels"].as_array().map(|levels| levels.iter().map(text).collect::<Vec<_>>().join(" "));
    [
        text(&device["id"]),
        text(&device["name"]),
        HumanBytes(device["memory"].as_u64().unwrap_or(0)).to_string(),
        device["units"].to_string(),
        text(&device["pci"]),
        match device["unusable"].as_str() {
            Some(why) => format!("cannot be used: {why}"),
            None => levels.unwrap_or_else(|| text(&device["driver"])),
        },
    ]
}

pub fn run(common: &Common) -> Result<Outcome> {
    let (mut devices, mut missing) = (vec![cpu()?], Vec::new());
    for backend in Backend::ALL {
        match device::discover(backend) {
            Ok(found) => devices.extend(found.iter().map(gpu)),
            Err(error) => missing.push(error.to_string()),
        }
    }
    if common.json {
        devices.iter().try_for_each(say)?;
        // Every line of standard output is a device.
        missing.iter().for_each(|why| tracing::warn!("{}", printable(why)));
    } else {
        let header = ["ID", "NAME", "MEMORY", "UNITS", "PCI", "DRIVER OR LEVELS"].map(String::from);
        table(&[header].into_iter().chain(devices.iter().map(row)).collect::<Vec<_>>())?;
        missing.iter().try_for_each(|why| say(printable(why)))?;
    }
    Ok(Outcome::Success)
}
