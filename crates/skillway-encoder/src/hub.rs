//! Finds a model in the Hugging Face cache, and downloads it there.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::Client;

use crate::Error;

/// A model's files at one commit.
#[derive(Debug)]
pub struct Pinned {
    pub repository: &'static str,
    pub revision: &'static str,
    pub files: &'static [PinnedFile],
}

#[derive(Debug)]
pub struct PinnedFile {
    pub name: &'static str,
    pub size: u64,
    pub sha256: &'static str,
}

pub const ENGLISH: Pinned = Pinned {
    repository: "sentence-transformers/all-MiniLM-L6-v2",
    revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files: &[
        file("config.json", 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
        file("tokenizer.json", 466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
        file("model.safetensors", 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    ],
};

pub const MULTILINGUAL: Pinned = Pinned {
    repository: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    files: &[
        file("config.json", 645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
        file("tokenizer.json", 9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
        file("model.safetensors", 470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    ],
};

const fn file(name: &'static str, size: u64, sha256: &'static str) -> PinnedFile {
    PinnedFile { name, size, sha256 }
}

#[derive(Clone, Debug)]
pub struct Hub {
    pub cache: PathBuf,
    /// Where programs keep what they derive from models.
    pub assets: PathBuf,
    pub endpoint: String,
    pub offline: bool,
    /// How long the server may stay silent.
    pub patience: Duration,
}

impl Hub {
    /// Follows `HF_HUB_CACHE`, `HF_HOME`, `XDG_CACHE_HOME`, `HF_ENDPOINT` and `HF_HUB_OFFLINE` as Hugging Face's own
    /// clients do.
    pub fn from_env() -> Self {
        let text = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| text(name).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let is_true = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        Self {
            cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            assets: path("HF_ASSETS_CACHE").unwrap_or_else(|| home.join("assets")),
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            offline: text("HF_HUB_OFFLINE").is_some_and(is_true),
            patience: Duration::from_secs(20),
        }
    }

    /// The model's folder, if all its files are there.
    pub fn cached(&self, model: &Pinned) -> Option<PathBuf> {
        let folder = self.snapshot(model);
        model.files.iter().all(|file| file.is_in(&folder)).then_some(folder)
    }

    /// The model's folder, after downloading what it lacks. `progress` gets the bytes done and in all.
    ///
    /// A file appears only once its SHA-256 is right. An interrupted download goes on from where it stopped, and
    /// processes that want the same model wait for each other.
    pub fn fetch(&self, model: &Pinned, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<PathBuf, Error> {
        if let Some(folder) = self.cached(model) {
            return Ok(folder);
        }
        if self.offline {
            return Err(Error(format!("{} is not downloaded, and HF_HUB_OFFLINE is set", model.repository)));
        }
        // The blocking client refuses to run on a thread of an async runtime, which the caller's may be.
        let result = std::thread::scope(|scope| scope.spawn(|| self.download(model, progress)).join());
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|error| {
            Error(format!("cannot download {} from {}: {}", model.repository, self.endpoint, root_cause(&error)))
        })
    }

    /// Reads the model's files through. One whose SHA-256 is wrong is removed, so that [`Self::fetch`] gets it again.
    pub fn verify(&self, model: &Pinned) -> Result<(), Error> {
        for file in model.files {
            let path = self.snapshot(model).join(file.name);
            let failed = |error: io::Error| Error(format!("{}: {error}", file.name));
            if !File::open(&path).and_then(|found| file.is_right(&found)).map_err(failed)? {
                let advice =
                    if fs::remove_file(&path).is_ok() { "" } else { "; remove it to have it downloaded again" };
                return Err(Error(format!("{} is damaged{advice}", file.name)));
            }
        }
        Ok(())
    }

    fn repository(&self, model: &Pinned) -> PathBuf {
        self.cache.join(format!("models--{}", model.repository.replace('/', "--")))
    }

    fn snapshot(&self, model: &Pinned) -> PathBuf {
        self.repository(model).join("snapshots").join(model.revision)
    }

    fn download(&self, model: &Pinned, progress: &dyn Fn(u64, u64)) -> io::Result<PathBuf> {
        let (folder, blobs) = (self.snapshot(model), self.repository(model).join("blobs"));
        fs::create_dir_all(&folder)?;
        fs::create_dir_all(&blobs)?;
        // The lock file holds why the last download failed. Those who waited for it share that, or their waits would add up.
        let mut lock = File::options().create(true).read(true).append(true).open(blobs.join("skillway.lock"))?;
        if lock.try_lock().is_err() {
            lock.lock()?;
            let failure = io::read_to_string(&lock)?;
            if !failure.is_empty() {
                return Err(io::Error::other(failure));
            }
        }
        lock.set_len(0)?;
        let downloaded = self.download_files(model, &blobs, progress);
        downloaded.inspect_err(|error| _ = lock.write_all(root_cause(error).as_bytes())).map(|()| folder)
    }

    fn download_files(&self, model: &Pinned, blobs: &Path, progress: &dyn Fn(u64, u64)) -> io::Result<()> {
        let folder = self.snapshot(model);
        // An error only means that the program has chosen its provider already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // The blocking client applies this timeout to each read, not to the whole download.
        let client = Client::builder().connect_timeout(Duration::from_secs(10)).timeout(self.patience);
        let client =
            client.user_agent(concat!("skillway/", env!("CARGO_PKG_VERSION"))).build().map_err(io::Error::other)?;
        let (mut done, total) = (0, model.files.iter().map(|file| file.size).sum());
        for file in model.files {
            if !file.is_in(&folder) {
                let base = self.endpoint.trim_end_matches('/');
                let url = format!("{base}/{}/resolve/{}/{}", model.repository, model.revision, file.name);
                let partial = blobs.join(format!("{}.skillway.incomplete", file.sha256));
                let length = || fs::metadata(&partial).map_or(0, |partial| partial.len());
                let mut had = length();
                while let Err(error) = file.download(&client, &url, &partial, &|bytes| progress(done + bytes, total)) {
                    // A connection that breaks is worth another for as long as each one gets further.
                    if length() <= had {
                        return Err(error);
                    }
                    had = length();
                }
                fs::rename(partial, folder.join(file.name))?;
            }
            done += file.size;
        }
        Ok(())
    }
}

fn root_cause(error: &io::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}

impl PinnedFile {
    fn is_right(&self, mut file: &File) -> io::Result<bool> {
        file.rewind()?;
        let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
        each_chunk(file, |chunk| {
            digest.update(chunk);
            Ok(())
        })?;
        Ok(hex::encode(digest.finish()) == self.sha256)
    }

    fn is_in(&self, folder: &Path) -> bool {
        fs::metadata(folder.join(self.name)).is_ok_and(|metadata| metadata.len() == self.size)
    }

    fn download(&self, client: &Client, url: &str, path: &Path, progress: &dyn Fn(u64)) -> io::Result<()> {
        let mut file = File::options().create(true).read(true).append(true).open(path)?;
        let mut done = file.metadata()?.len();
        let resumed = done > 0;
        if done < self.size {
            let mut request = client.get(url);
            if resumed {
                request = request.header("Range", format!("bytes={done}-"));
            }
            let response = request.send().and_then(|response| response.error_for_status()).map_err(io::Error::other)?;
            if response.status() != StatusCode::PARTIAL_CONTENT {
                file.set_len(0)?;
                done = 0;
            }
            each_chunk(response.take(self.size - done), |chunk| {
                done += chunk.len() as u64;
                progress(done);
                file.write_all(chunk)
            })?;
        }
        if done < self.size {
            return Err(io::Error::other(format!("{} ended after {done} of {} bytes", self.name, self.size)));
        }
        if self.is_right(&file)? {
            return file.sync_data();
        }
        fs::remove_file(path)?;
        if resumed {
            return self.download(client, url, path, progress);
        }
        Err(io::Error::other(format!("{} arrived with the wrong SHA-256", self.name)))
    }
}

fn each_chunk(mut reader: impl Read, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 18];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(()),
            length => take(&buffer[..length])?,
        }
    }
}
