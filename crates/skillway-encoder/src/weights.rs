//! Turns a publisher's safetensors into int8 matrices in a pack, and reads them back.

use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::bert::TILE_COLUMNS;
use crate::matrix::{Matrix, MatrixWriter, STRIDE};
use crate::pack::{Pack, PackWriter};

/// The part of `config.json` that shapes the forward pass.
#[derive(Serialize, Deserialize)]
pub(crate) struct Config {
    model_type: String,
    pub hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub vocab_size: usize,
    pub layer_norm_eps: f32,
    /// Where the token embeddings start in the safetensors file. A text needs few of them, so they are read in place.
    #[serde(default)]
    embeddings_at: usize,
}

pub(crate) struct Linear<'a> {
    pub matrix: Matrix<'a>,
    pub bias: &'a [f32],
}

pub(crate) struct Norm<'a> {
    pub gain: &'a [f32],
    pub bias: &'a [f32],
}

pub(crate) struct Layer<'a> {
    pub projection: Linear<'a>,
    pub mix: Linear<'a>,
    pub attention_norm: Norm<'a>,
    pub widen: Linear<'a>,
    pub narrow: Linear<'a>,
    pub output_norm: Norm<'a>,
}

pub(crate) struct Weights<'a> {
    pub config: &'a Config,
    safetensors: &'a [u8],
    /// Position embeddings, with the first token type's added.
    pub positions: &'a [f32],
    pub embedding_norm: Norm<'a>,
    pub layers: Vec<Layer<'a>>,
}

impl<'a> Weights<'a> {
    /// Reads what [`convert`] pushed, starting at array `next`.
    pub fn read(config: &'a Config, safetensors: &'a [u8], pack: &'a Pack, next: usize) -> Self {
        let mut reader = Reader { pack, next };
        let (positions, embedding_norm) = (reader.floats(), reader.norm());
        let layer = |_| Layer {
            projection: reader.linear(),
            mix: reader.linear(),
            attention_norm: reader.norm(),
            widen: reader.linear(),
            narrow: reader.linear(),
            output_norm: reader.norm(),
        };
        let layers = (0..config.num_hidden_layers).map(layer).collect();
        Self { config, safetensors, positions, embedding_norm, layers }
    }

    pub fn embedding(&self, token: u32) -> impl Iterator<Item = f32> {
        let size = self.config.hidden_size * size_of::<f32>();
        floats(&self.safetensors[self.config.embeddings_at + token as usize * size..][..size])
    }
}

struct Reader<'a> {
    pack: &'a Pack,
    next: usize,
}

impl<'a> Reader<'a> {
    fn floats(&mut self) -> &'a [f32] {
        self.next += 1;
        self.pack.array(self.next - 1)
    }

    fn norm(&mut self) -> Norm<'a> {
        Norm { gain: self.floats(), bias: self.floats() }
    }

    fn linear(&mut self) -> Linear<'a> {
        let matrix = Matrix::read(self.pack, self.next);
        self.next += Matrix::ARRAYS;
        Linear { matrix, bias: self.floats() }
    }
}

fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks::<4>().0.iter().map(|bytes| f32::from_le_bytes(*bytes))
}

pub(crate) fn convert(config: &mut Config, safetensors: &[u8], pack: &mut PackWriter) -> Result<(), String> {
    let (width, wide) = (config.hidden_size, config.intermediate_size);
    if config.model_type != "bert" {
        return Err(format!("its type is `{}`, and only `bert` is supported", config.model_type));
    }
    if width == 0
        || wide == 0
        || width.checked_rem(config.num_attention_heads * TILE_COLUMNS) != Some(0)
        || wide % STRIDE != 0
    {
        return Err(format!("its attention heads are not a multiple of {TILE_COLUMNS} wide"));
    }
    let tensors = SafeTensors::deserialize(safetensors).map_err(|error| format!("model.safetensors: {error}"))?;
    let mut converter = Converter { tensors, pack };
    let embeddings = converter.tensor("embeddings.word_embeddings.weight", config.vocab_size * width)?;
    config.embeddings_at = embeddings.as_ptr().addr() - safetensors.as_ptr().addr();
    let positions =
        converter.tensor("embeddings.position_embeddings.weight", config.max_position_embeddings * width)?;
    let first_type: Vec<f32> = floats(converter.tensor("embeddings.token_type_embeddings.weight", width)?).collect();
    converter.pack.push(&floats(positions).zip(first_type.iter().cycle()).map(|(a, b)| a + b).collect::<Vec<_>>());
    converter.norm("embeddings", width)?;
    for number in 0..config.num_hidden_layers {
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        let projections = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
        converter.linear(&projections, width, width)?;
        converter.linear(&[name("attention.output.dense")], width, width)?;
        converter.norm(&name("attention.output"), width)?;
        converter.linear(&[name("intermediate.dense")], wide, width)?;
        converter.linear(&[name("output.dense")], width, wide)?;
        converter.norm(&name("output"), width)?;
    }
    Ok(())
}

struct Converter<'a> {
    tensors: SafeTensors<'a>,
    pack: &'a mut PackWriter,
}

impl<'a> Converter<'a> {
    /// The bytes of a tensor's first `count` values.
    fn tensor(&self, name: &str, count: usize) -> Result<&'a [u8], String> {
        let tensor = self.tensors.tensor(name).map_err(|_| format!("model.safetensors has no `{name}`"))?;
        if tensor.dtype() != Dtype::F32 {
            return Err(format!("`{name}` is {:?}, and only F32 is supported", tensor.dtype()));
        }
        tensor
            .data()
            .get(..count * size_of::<f32>())
            .ok_or_else(|| format!("`{name}` is smaller than config.json says"))
    }

    fn norm(&mut self, parent: &str, width: usize) -> Result<(), String> {
        for part in ["weight", "bias"] {
            let values: Vec<f32> = floats(self.tensor(&format!("{parent}.LayerNorm.{part}"), width)?).collect();
            self.pack.push(&values);
        }
        Ok(())
    }

    /// Stacks the named layers, which share their input, into one.
    fn linear(&mut self, names: &[String], outputs: usize, inputs: usize) -> Result<(), String> {
        let (mut matrix, mut bias) = (MatrixWriter::new(inputs), Vec::new());
        for name in names {
            let weights: Vec<f32> = floats(self.tensor(&format!("{name}.weight"), outputs * inputs)?).collect();
            weights.chunks_exact(inputs).for_each(|row| matrix.push(row));
            bias.extend(floats(self.tensor(&format!("{name}.bias"), outputs)?));
        }
        matrix.finish(self.pack);
        self.pack.push(&bias);
        Ok(())
    }
}
