//! Keeps one kind of output in step with the rig file, behind a trait that lets all kinds share a list.

use super::contract::{Launcher, Output, OutputServices};
use super::dispatcher::Dispatcher;
use super::driver::Driver;
use crate::config::Config;
use crate::error::Result;

/// The place of one kind of output, whether it is on or off.
pub trait OutputSlot {
    fn name(&self) -> &'static str;

    fn uses_credentials(&self, config: &Config) -> bool;

    /// Reads the settings and keeps them for [`Self::apply`]. The running output is not touched.
    fn prepare(&mut self, config: &Config, launcher: Launcher) -> Result<()>;

    /// Starts, reconfigures or stops the output, as the prepared settings say.
    fn apply(&mut self, services: &OutputServices, dispatcher: &Dispatcher) -> Result<()>;

    fn request_stop(&self, dispatcher: &Dispatcher);

    fn wait_for_stop(&self);
}

/// An empty slot for the output `O`.
pub fn slot<O: Output>() -> Box<dyn OutputSlot> {
    Box::new(SlotOf::<O> { prepared: None, driver: None })
}

struct SlotOf<O: Output> {
    /// Absent if the output is to be off.
    prepared: Option<O::Settings>,
    /// Absent while the output is off.
    driver: Option<Driver<O>>,
}

impl<O: Output> OutputSlot for SlotOf<O> {
    fn name(&self) -> &'static str {
        O::NAME
    }

    fn uses_credentials(&self, config: &Config) -> bool {
        O::uses_credentials(config)
    }

    fn prepare(&mut self, config: &Config, launcher: Launcher) -> Result<()> {
        self.prepared = O::read_settings(config, launcher)?;
        Ok(())
    }

    fn apply(&mut self, services: &OutputServices, dispatcher: &Dispatcher) -> Result<()> {
        let Some(settings) = self.prepared.take() else {
            self.request_stop(dispatcher);
            if O::EXCLUSIVE {
                self.wait_for_stop();
            }
            self.driver = None;
            return Ok(());
        };
        if let Some(driver) = &self.driver
            && !driver.has_ended()
        {
            return driver.reconfigure(settings);
        }
        self.driver = Some(Driver::start(settings, services, dispatcher)?);
        Ok(())
    }

    fn request_stop(&self, dispatcher: &Dispatcher) {
        if let Some(driver) = &self.driver {
            driver.request_stop(dispatcher);
        }
    }

    fn wait_for_stop(&self) {
        if let Some(driver) = &self.driver {
            driver.wait_for_stop();
        }
    }
}
