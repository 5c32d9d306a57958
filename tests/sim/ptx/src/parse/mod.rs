//! The grammar of a PTX file: directives, entries and statements.

mod scope;
mod tokens;
mod variable;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub(crate) use scope::{Scope, Symbol};
use tokens::{Literal, Tokens};
use variable::{Variable, scalar_type};

use crate::program::{Condition, Instruction, Op, Space};
use crate::{Error, Kernel, ModuleVariable, decode};

pub(crate) type Place<'p> = &'p mut dyn FnMut(&ModuleVariable<'_>) -> Option<u64>;

pub(crate) enum Operand<'a> {
    Name(&'a str),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(&'a str, &'a str),
    Literal(Literal),
    /// `[base + offset]`
    Address(Box<Operand<'a>>, i32),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
}

struct Parser<'a, 'p> {
    place: Place<'p>,
    tokens: Tokens<'a>,
    variables: HashMap<&'a str, Variable<'a>>,
    kernels: BTreeMap<String, Arc<Kernel>>,
    /// The line to blame, when it is not that of the last token.
    blame: Option<usize>,
}

pub(crate) fn module(ptx: &str, place: Place<'_>) -> Result<BTreeMap<String, Arc<Kernel>>, Error> {
    let tokens = Tokens::new(ptx.trim_end_matches('\0'))?;
    let mut parser =
        Parser { place, tokens, variables: HashMap::new(), kernels: BTreeMap::new(), blame: None };
    match parser.file() {
        Ok(()) => Ok(parser.kernels),
        Err(message) => Err(Error::Ptx { line: parser.blame.unwrap_or(parser.tokens.line()), message }),
    }
}

impl<'a> Parser<'a, '_> {
    fn file(&mut self) -> Result<(), String> {
        self.tokens.expect(".version")?;
        self.tokens.literal()?;
        self.tokens.expect(".target")?;
        let is_known = |target: &&str| target.starts_with("sm_") || *target == "debug";
        if let Some(target) = self.tokens.list(Tokens::name)?.into_iter().find(|target| !is_known(target)) {
            return Err(format!("unknown target `{target}`"));
        }
        self.tokens.expect(".address_size")?;
        self.tokens.expect("64")?;
        while !self.tokens.peek().is_empty() {
            match self.tokens.take()? {
                ".visible" | ".weak" => {}
                ".entry" => self.entry()?,
                ".extern" if self.tokens.eat(".shared") => self.variable(Space::Shared)?,
                ".shared" => self.variable(Space::Shared)?,
                ".global" => self.variable(Space::Global)?,
                ".const" => self.variable(Space::Const)?,
                // Debugging information.
                ".file" => self.tokens.skip_line(),
                ".section" => while self.tokens.take()? != "}" {},
                ".extern" | ".func" => return Err("function calls and linking are not supported".into()),
                other => return Err(format!("unknown directive `{other}`")),
            }
        }
        Ok(())
    }

    fn variable(&mut self, space: Space) -> Result<(), String> {
        let mut variable = Variable::parse(&mut self.tokens, space)?;
        if let (Space::Global | Space::Const, Some(size)) = (space, variable.size) {
            let Variable { name, align, ref initial, .. } = variable;
            variable.address = (self.place)(&ModuleVariable { name, align, size, initial });
        }
        if let Some(earlier) = self.variables.insert(variable.name, variable) {
            return Err(format!("`{}` is declared twice", earlier.name));
        }
        self.tokens.expect(";")
    }

    fn entry(&mut self) -> Result<(), String> {
        let name = self.tokens.name()?;
        if self.kernels.contains_key(name) {
            return Err(format!("`{name}` is declared twice"));
        }
        let mut scope = Scope::new(name, &self.variables);
        signature(&mut self.tokens, &mut scope)?;
        body(&mut self.tokens, &mut scope, &mut self.blame)?;
        self.kernels.insert(name.into(), Arc::new(scope.finish()));
        Ok(())
    }
}

/// Reads from after an entry's name to its opening brace.
fn signature<'a>(tokens: &mut Tokens<'a>, scope: &mut Scope<'a, '_>) -> Result<(), String> {
    if tokens.eat("(") && !tokens.eat(")") {
        tokens.list(|tokens| {
            tokens.expect(".param")?;
            scope.declare_variable(&Variable::parse(tokens, Space::Param)?)
        })?;
        tokens.expect(")")?;
    }
    loop {
        match tokens.take()? {
            "{" => return Ok(()),
            directive @ (".maxntid" | ".reqntid") => {
                let sizes: Vec<u32> = tokens.list(Tokens::integer)?;
                scope.kernel.max_threads = Some(sizes.iter().copied().fold(1, u32::saturating_mul));
                if directive == ".reqntid" {
                    scope.kernel.required_block = Some([0, 1, 2].map(|axis| *sizes.get(axis).unwrap_or(&1)));
                }
            }
            // Hints for register allocation.
            ".minnctapersm" | ".maxnreg" => _ = tokens.integer::<u32>()?,
            other => return Err(format!("unknown directive `{other}`")),
        }
    }
}

fn body<'a>(
    tokens: &mut Tokens<'a>,
    scope: &mut Scope<'a, '_>,
    blame: &mut Option<usize>,
) -> Result<(), String> {
    let (mut labels, mut branches) = (HashMap::new(), Vec::new());
    scope.open();
    loop {
        match tokens.take()? {
            "{" => scope.open(),
            "}" if scope.close() => break,
            "}" => {}
            ".loc" => tokens.skip_line(),
            directive if directive.starts_with('.') => declaration(directive, tokens, scope)?,
            label if tokens.eat(":") => {
                if labels.insert(label, scope.kernel.code.len()).is_some() {
                    return Err(format!("`{label}` is declared twice"));
                }
            }
            mut opcode => {
                let (line, mut guard) = (tokens.line(), Condition::ALWAYS);
                if opcode == "@" {
                    guard = decode::condition(&operand(tokens)?, scope)?;
                    opcode = tokens.name()?;
                }
                let op = if matches!(opcode, "bra" | "bra.uni") {
                    branches.push((scope.kernel.code.len(), tokens.name()?));
                    Some(Op::Branch { target: 0 })
                } else {
                    let operands = if tokens.peek() == ";" { Ok(Vec::new()) } else { tokens.list(operand) };
                    let op = operands.and_then(|operands| decode::instruction(opcode, &operands, scope));
                    op.map_err(|why| format!("`{opcode}`: {why}")).inspect_err(|_| *blame = Some(line))?
                };
                tokens.expect(";")?;
                scope.kernel.code.extend(op.map(|op| Instruction { guard, op, line }));
            }
        }
    }
    scope.kernel.code.push(Instruction { guard: Condition::ALWAYS, op: Op::Exit, line: tokens.line() });
    for (index, label) in branches {
        let branch = &mut scope.kernel.code[index];
        let Some(&target) = labels.get(label) else {
            *blame = Some(branch.line);
            return Err(format!("unknown label `{label}`"));
        };
        branch.op = Op::Branch { target };
    }
    Ok(())
}

fn declaration<'a>(
    directive: &str,
    tokens: &mut Tokens<'a>,
    scope: &mut Scope<'a, '_>,
) -> Result<(), String> {
    match directive {
        ".reg" => {
            let ty = scalar_type(tokens)?;
            tokens.list(|tokens| {
                let name = tokens.name()?;
                if !tokens.eat("<") {
                    return scope.declare_register(name, ty);
                }
                scope.declare_family(name, tokens.integer()?, ty);
                tokens.expect(">")
            })?;
        }
        ".shared" => scope.declare_variable(&Variable::parse(tokens, Space::Shared)?)?,
        ".local" => scope.declare_variable(&Variable::parse(tokens, Space::Local)?)?,
        ".pragma" => _ = tokens.take()?,
        _ => return Err(format!("unknown directive `{directive}`")),
    }
    tokens.expect(";")
}

fn operand<'a>(tokens: &mut Tokens<'a>) -> Result<Operand<'a>, String> {
    if tokens.eat("[") {
        let base = scalar(tokens)?;
        let offset = if tokens.eat("+") { tokens.integer()? } else { 0 };
        tokens.expect("]").map(|()| Operand::Address(Box::new(base), offset))
    } else if tokens.eat("{") {
        let parts = tokens.list(scalar)?;
        tokens.expect("}").map(|()| Operand::Vector(parts))
    } else if tokens.eat("!") {
        tokens.name().map(Operand::Not)
    } else {
        match scalar(tokens)? {
            Operand::Name(first) if tokens.eat("|") => Ok(Operand::Pair(first, tokens.name()?)),
            single => Ok(single),
        }
    }
}

fn scalar<'a>(tokens: &mut Tokens<'a>) -> Result<Operand<'a>, String> {
    if tokens.at_name() { tokens.name().map(Operand::Name) } else { tokens.literal().map(Operand::Literal) }
}
