//! Expressions as x86-64 code, with the meaning that `values::Evaluator` gives them.
//!
//! A value is in `rax`: an integer extended to 64 bits as its type says, or the bits of a `double`. Wherever the
//! evaluator would fail, the code bails out, so that the evaluator gets to say why.

use super::trampoline::{FRAME, SAVED, SAVED_XMM, TEMPORARIES};
use super::{Unfit, unfit};
use crate::symbols::{Die, Module, NameKind, Simple, Type, TypeKind};
use crate::values::expression::Expr;
use crate::values::{FrameScope, Number, Value, builtin_type, common_type, promoted};
use iced_x86::code_asm::*;

/// By DWARF number.
const GENERAL: [AsmRegister64; 16] = [rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15];
const VECTOR: [AsmRegisterXmm; 16] =
    [xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7, xmm8, xmm9, xmm10, xmm11, xmm12, xmm13, xmm14, xmm15];
const NOT_SCALAR: &str = "it uses more than numbers, pointers, members, arrays and vectors";

type Compiled<T = Operand> = Result<T, Unfit>;

/// What `rax` holds: an object's address, or its value.
struct Operand {
    ty: Type,
    is_address: bool,
}

pub struct Compiler<'a> {
    pub code: &'a mut CodeAssembler,
    pub uses_floats: bool,
    frame: &'a FrameScope<'a>,
    bail: CodeLabel,
    next_temporary: i32,
}

fn is_float(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Float)
}

fn is_signed(ty: &Type) -> bool {
    matches!(
        ty.kind(),
        TypeKind::Int { signed: true } | TypeKind::Char { signed: true } | TypeKind::Enum { signed: true, .. }
    )
}

fn is_pointer(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Pointer(_))
}

fn has_virtual_base(ty: &Type) -> bool {
    ty.record().is_some_and(|record| {
        record
            .fields()
            .iter()
            .any(|field| field.virtual_slot.is_some() || (field.is_base && has_virtual_base(&field.ty.get())))
    })
}

fn value(ty: Type) -> Compiled {
    Ok(Operand { ty, is_address: false })
}

fn address(ty: Type) -> Compiled {
    Ok(Operand { ty, is_address: true })
}

impl<'a> Compiler<'a> {
    pub fn new(code: &'a mut CodeAssembler, frame: &'a FrameScope<'a>, bail: CodeLabel) -> Self {
        Self { code, uses_floats: false, frame, bail, next_temporary: TEMPORARIES.start }
    }

    /// Leaves 0 or 1 in `rax`, and the zero flag to match.
    pub fn truth(&mut self, expression: &Expr) -> Compiled<()> {
        let ty = self.scalar(expression)?;
        self.convert(&ty, &Type::boolean())?;
        Ok(self.code.test(rax, rax)?)
    }

    /// Leaves the value's bits as they would be in memory.
    pub fn column(&mut self, expression: &Expr) -> Compiled<Type> {
        let operand = self.operand(expression)?;
        if matches!(operand.ty.kind(), TypeKind::Array(..))
            || operand.ty.target().is_some_and(|target| matches!(target.kind(), TypeKind::Char { .. }))
        {
            return unfit("it records text or an array");
        }
        let ty = self.load(operand)?;
        if is_float(&ty) && ty.size() == 4 {
            self.code.movq(xmm0, rax)?;
            self.code.cvtsd2ss(xmm0, xmm0)?;
            self.code.movd(eax, xmm0)?;
        }
        Ok(ty)
    }

    fn scalar(&mut self, expression: &Expr) -> Compiled<Type> {
        let operand = self.operand(expression)?;
        self.load(operand)
    }

    fn load(&mut self, Operand { ty, is_address }: Operand) -> Compiled<Type> {
        match ty.kind() {
            TypeKind::Array(element, _) if is_address => return Ok(element.pointer()),
            _ if ty.size() > 8 || (promoted(&ty).is_none() && !matches!(ty.kind(), TypeKind::Reference(_))) => {
                return unfit(NOT_SCALAR);
            }
            _ if !is_address => return Ok(ty),
            _ => {}
        }
        match ty.size() {
            1 => self.code.movzx(eax, byte_ptr(rax))?,
            2 => self.code.movzx(eax, word_ptr(rax))?,
            4 => self.code.mov(eax, dword_ptr(rax))?,
            _ => self.code.mov(rax, qword_ptr(rax))?,
        }
        self.widen(&ty).map(|()| ty)
    }

    /// From the type's own bits in the low end of `rax`.
    fn widen(&mut self, ty: &Type) -> Compiled<()> {
        self.uses_floats |= is_float(ty);
        match (ty.size(), is_signed(ty)) {
            (4, _) if is_float(ty) => {
                self.code.movd(xmm0, eax)?;
                self.code.cvtss2sd(xmm0, xmm0)?;
                self.code.movq(rax, xmm0)?;
            }
            (1, true) => self.code.movsx(rax, al)?,
            (1, false) => self.code.movzx(eax, al)?,
            (2, true) => self.code.movsx(rax, ax)?,
            (2, false) => self.code.movzx(eax, ax)?,
            (4, true) => self.code.movsxd(rax, eax)?,
            (4, false) => self.code.mov(eax, eax)?,
            _ => {}
        }
        Ok(())
    }

    /// Takes the `double` in `xmm0`, rounded to `ty`.
    fn round_to(&mut self, ty: &Type) -> Compiled<()> {
        if ty.size() == 4 {
            self.code.cvtsd2ss(xmm0, xmm0)?;
            self.code.cvtss2sd(xmm0, xmm0)?;
        }
        Ok(self.code.movq(rax, xmm0)?)
    }

    fn convert(&mut self, from: &Type, to: &Type) -> Compiled<()> {
        self.uses_floats |= is_float(to);
        match (is_float(from), to.kind()) {
            (_, TypeKind::Bool) => {
                // Doubling drops the sign, so that -0.0 is false.
                if is_float(from) {
                    self.code.add(rax, rax)?
                } else {
                    self.code.test(rax, rax)?
                }
                self.code.setne(al)?;
                Ok(self.code.movzx(eax, al)?)
            }
            (true, TypeKind::Float) => {
                self.code.movq(xmm0, rax)?;
                self.round_to(to)
            }
            (false, TypeKind::Float) => {
                if !is_signed(from) {
                    self.code.test(rax, rax)?;
                    self.code.js(self.bail)?;
                }
                if to.size() == 4 {
                    self.code.cvtsi2ss(xmm0, rax)?;
                    self.code.cvtss2sd(xmm0, xmm0)?;
                } else {
                    self.code.cvtsi2sd(xmm0, rax)?;
                }
                Ok(self.code.movq(rax, xmm0)?)
            }
            (true, _) => {
                self.code.movq(xmm0, rax)?;
                self.code.cvttsd2si(rax, xmm0)?;
                // Only the result that means "out of range" overflows here.
                self.code.cmp(rax, 1)?;
                self.code.jo(self.bail)?;
                self.widen(to)
            }
            (false, _) => self.widen(to),
        }
    }

    fn constant(&mut self, constant: &Value) -> Compiled {
        let Ok(number) = self.frame.reader.number(constant) else { return unfit(NOT_SCALAR) };
        self.uses_floats |= is_float(&constant.ty);
        self.code.mov(
            rax,
            match number {
                Number::Int(whole) => whole as u64,
                Number::Float(real) => real.to_bits(),
            },
        )?;
        value(constant.ty.clone())
    }

    fn operand(&mut self, expression: &Expr) -> Compiled {
        let operand = match expression {
            Expr::Name(name) => self.name(name)?,
            Expr::Int { .. } | Expr::Float { .. } | Expr::Bool(_) | Expr::Char(_) | Expr::Null => {
                let Ok(literal) = crate::values::Evaluator::new(self.frame).evaluate(expression) else {
                    return unfit(NOT_SCALAR);
                };
                self.constant(&literal)?
            }
            Expr::Unary(operator, operand) => self.unary(*operator, operand)?,
            Expr::Binary(operator @ ("&&" | "||"), left, right) => {
                let mut decided = self.code.create_label();
                self.truth(left)?;
                if *operator == "&&" {
                    self.code.jz(decided)?
                } else {
                    self.code.jnz(decided)?
                }
                self.truth(right)?;
                self.code.set_label(&mut decided)?;
                self.code.nop()?;
                value(Type::boolean())?
            }
            Expr::Binary(operator, left, right) => self.binary(operator, left, right)?,
            Expr::Member(owner, name) => {
                let owner = self.operand(owner)?;
                self.member(owner, name)?
            }
            Expr::Index(container, index) => self.index(container, index)?,
            Expr::Call(callee, arguments) => match (&**callee, &arguments[..]) {
                (Expr::Member(owner, method), []) if method == "size" || method == "empty" => {
                    self.size(owner, method == "empty")?
                }
                _ => return unfit("it calls a function"),
            },
            Expr::Cast(name, 0, operand) => {
                let Some(to) = builtin_type(name).filter(|ty| promoted(ty).is_some()) else { return unfit(NOT_SCALAR) };
                let from = self.scalar(operand)?;
                self.convert(&from, &to)?;
                value(to)?
            }
            _ => return unfit(NOT_SCALAR),
        };
        if matches!(operand.ty.kind(), TypeKind::Reference(_)) { self.dereference(operand) } else { Ok(operand) }
    }

    fn dereference(&mut self, pointer: Operand) -> Compiled {
        self.load(pointer)?.target().map_or(unfit(NOT_SCALAR), address)
    }

    fn register(&mut self, number: u16) -> Compiled<()> {
        let number = usize::from(number);
        self.uses_floats |= number > 16;
        match number {
            0..=2 => self.code.mov(rax, rsp + SAVED[number].1)?,
            7 => self.code.lea(rax, rsp + FRAME)?,
            3..=15 => self.code.mov(rax, GENERAL[number])?,
            17 | 18 => self.code.mov(rax, rsp + SAVED_XMM + (number as i32 - 17) * 16)?,
            19..=32 => self.code.movq(rax, VECTOR[number - 17])?,
            _ => return unfit("a variable is in an unusual register"),
        }
        Ok(())
    }

    fn variable(&mut self, die: &Die, module: &Module) -> Compiled {
        let ty = die.value_type();
        match die.simple_location(module, &self.frame.scope) {
            Some(Simple::Static(at)) => self.code.mov(rax, at)?,
            Some(Simple::Relative(register, offset)) => {
                self.register(register)?;
                self.code.lea(rax, rax + offset)?;
            }
            Some(Simple::Register(register)) => {
                return self.register(register).and_then(|()| self.widen(&ty)).and_then(|()| value(ty));
            }
            Some(Simple::Constant(bits)) => return self.constant(&Value::from_bits(ty, bits)),
            None => {
                return Err(Unfit(format!(
                    "`{}` is optimized out, or has no simple place",
                    die.name().unwrap_or_default()
                )));
            }
        }
        address(ty)
    }

    fn name(&mut self, name: &str) -> Compiled {
        let frame = self.frame;
        if let Some(local) = frame.local(name) {
            return self.variable(&local.die, &frame.module);
        }
        if let Some(this) = frame.local("this").or(frame.local("__closure")) {
            let class = this.die.value_type().target().unwrap_or_else(Type::void);
            let has = |name: &str| frame.reader.member(&Value::at(class.clone(), 0), name).is_some();
            if has(name) {
                let pointer = self.variable(&this.die, &frame.module)?;
                return self.member(pointer, name);
            }
            if class.name().ends_with("<lambda>") && [&format!("__{name}"), "this", "__this"].into_iter().any(has) {
                return unfit("it may name something that a lambda captured");
            }
        }
        match (frame.find(NameKind::Variable, name), frame.enumerator(name)) {
            (Some((die, module)), _) => self.variable(&die, &module),
            (None, Some(enumerator)) => self.constant(&enumerator),
            _ => Err(Unfit(format!("only the debugger knows `{name}`"))),
        }
    }

    /// The offset and type of the first of several `|`-separated paths of members.
    fn layout(&self, owner: &Type, paths: &str) -> Compiled<(i32, Type)> {
        let walk = |path: &str| {
            path.split('.')
                .try_fold(Value::at(owner.clone(), 0), |value, name| self.frame.reader.member(&value, name)?.ok())
        };
        let found = paths.split('|').find_map(walk).filter(|_| !has_virtual_base(owner));
        found
            .and_then(|member| Some((i32::try_from(member.address()?).ok()?, member.ty)))
            .map_or(unfit("it uses a bit-field, a virtual base or a smart pointer"), Ok)
    }

    fn member(&mut self, owner: Operand, name: &str) -> Compiled {
        let owner = if is_pointer(&owner.ty) { self.dereference(owner)? } else { owner };
        let (offset, ty) = self.layout(&owner.ty, name)?;
        if !owner.is_address {
            return unfit("a struct is in registers");
        }
        self.code.lea(rax, rax + offset)?;
        address(ty)
    }

    /// From a vector's address: its first element in `rcx`, and its length in `rax`.
    fn vector(&mut self, vector: &Operand) -> Compiled<Type> {
        let is_vector = vector.is_address
            && vector.ty.record().is_some_and(|record| {
                record.standard.as_deref() == Some("vector") && record.spelt_arguments().first() != Some(&"bool")
            });
        if !is_vector {
            return unfit(NOT_SCALAR);
        }
        let ((begin, pointer), (end, _)) = (
            self.layout(&vector.ty, "_M_impl._M_start|__begin_")?,
            self.layout(&vector.ty, "_M_impl._M_finish|__end_")?,
        );
        let Some(element) = pointer.target().filter(|element| element.size() > 0) else { return unfit(NOT_SCALAR) };
        self.code.mov(rcx, rax + begin)?;
        self.code.mov(rax, rax + end)?;
        self.code.sub(rax, rcx)?;
        self.code.jb(self.bail)?;
        self.with_temporary(|compiler, slot| {
            compiler.code.mov(rdx, element.size())?;
            compiler.code.mov(rsp + slot, rdx)?;
            compiler.code.xor(edx, edx)?;
            compiler.code.div(qword_ptr(rsp + slot))?;
            compiler.code.test(rdx, rdx)?;
            Ok(compiler.code.jnz(compiler.bail)?)
        })?;
        Ok(element)
    }

    fn size(&mut self, owner: &Expr, only_whether_empty: bool) -> Compiled {
        let vector = self.operand(owner)?;
        self.vector(&vector)?;
        if !only_whether_empty {
            return value(Type::int(8, false));
        }
        self.convert(&Type::int(8, false), &Type::boolean())?;
        self.code.xor(eax, 1)?;
        value(Type::boolean())
    }

    fn with_temporary<T>(&mut self, work: impl FnOnce(&mut Self, i32) -> Compiled<T>) -> Compiled<T> {
        if self.next_temporary >= TEMPORARIES.end {
            return unfit("it is nested too deeply");
        }
        self.next_temporary += 8;
        let result = work(self, self.next_temporary - 8);
        self.next_temporary -= 8;
        result
    }

    fn index(&mut self, container: &Expr, index: &Expr) -> Compiled {
        if is_float(&self.scalar(index)?) {
            return unfit(NOT_SCALAR);
        }
        self.with_temporary(|compiler, slot| {
            compiler.code.mov(rsp + slot, rax)?;
            let container = compiler.operand(container)?;
            let element = if container.ty.record().is_some() {
                let element = compiler.vector(&container)?;
                compiler.code.cmp(rax, rsp + slot)?;
                compiler.code.jbe(compiler.bail)?;
                compiler.code.mov(rax, rcx)?;
                element
            } else {
                compiler.dereference(container)?.ty
            };
            compiler.code.mov(rcx, element.size().max(1))?;
            compiler.code.imul_2(rcx, rsp + slot)?;
            compiler.code.add(rax, rcx)?;
            address(element)
        })
    }

    fn unary(&mut self, operator: char, operand: &Expr) -> Compiled {
        if operator == '!' {
            self.truth(operand)?;
            self.code.xor(eax, 1)?;
            return value(Type::boolean());
        }
        let operand = self.operand(operand)?;
        match operator {
            '*' => return self.dereference(operand),
            '&' => return if operand.is_address { value(operand.ty.pointer()) } else { unfit(NOT_SCALAR) },
            _ => {}
        }
        let Some(ty) = promoted(&self.load(operand)?) else { return unfit(NOT_SCALAR) };
        match (operator, is_float(&ty)) {
            ('+', true) => return value(ty),
            ('-', true) => return self.code.btc(rax, 63).map_err(Unfit::from).and_then(|()| value(ty)),
            (_, true) => return unfit(NOT_SCALAR),
            ('-', _) => self.code.neg(rax)?,
            ('~', _) => self.code.not(rax)?,
            _ => {}
        }
        self.widen(&ty).and_then(|()| value(ty))
    }

    fn binary(&mut self, operator: &str, left: &Expr, right: &Expr) -> Compiled {
        let (left_type, is_shift) = (self.scalar(left)?, matches!(operator, "<<" | ">>"));
        let ty = self.with_temporary(|compiler, slot| {
            compiler.code.mov(rsp + slot, rax)?;
            let right_type = compiler.scalar(right)?;
            let is_pointer_arithmetic =
                matches!(operator, "+" | "-") && (is_pointer(&left_type) || is_pointer(&right_type));
            let common = if is_shift { promoted(&left_type) } else { common_type(&left_type, &right_type) };
            let Some(ty) = common.filter(|_| !(is_pointer_arithmetic || (is_shift && is_float(&right_type)))) else {
                return unfit("it adds to a pointer");
            };
            if !is_shift {
                compiler.convert(&right_type, &ty)?;
            }
            compiler.code.mov(rcx, rax)?;
            compiler.code.mov(rax, rsp + slot)?;
            compiler.convert(&left_type, &ty).map(|()| ty)
        })?;
        if is_float(&ty) { self.float_operation(operator, ty) } else { self.integer_operation(operator, ty) }
    }

    fn flag(&mut self) -> Compiled {
        self.code.movzx(eax, al)?;
        value(Type::boolean())
    }

    fn integer_operation(&mut self, operator: &str, ty: Type) -> Compiled {
        let (code, signed) = (&mut *self.code, is_signed(&ty));
        match operator {
            "+" => code.add(rax, rcx)?,
            "-" => code.sub(rax, rcx)?,
            "*" => code.imul_2(rax, rcx)?,
            "&" => code.and(rax, rcx)?,
            "|" => code.or(rax, rcx)?,
            "^" => code.xor(rax, rcx)?,
            "/" | "%" => {
                code.test(rcx, rcx)?;
                code.jz(self.bail)?;
                if signed {
                    code.cqo().and_then(|()| code.idiv(rcx))?
                } else {
                    code.xor(edx, edx).and_then(|()| code.div(rcx))?
                }
                code.mov(rax, if operator == "/" { rax } else { rdx })?;
            }
            "<<" | ">>" => {
                code.cmp(rcx, ty.size() as i32 * 8)?;
                code.jae(self.bail)?;
                if operator == "<<" {
                    code.shl(rax, cl)?
                } else if signed {
                    code.sar(rax, cl)?
                } else {
                    code.shr(rax, cl)?
                }
            }
            _ => {
                code.cmp(rax, rcx)?;
                match (operator, signed) {
                    ("==", _) => code.sete(al)?,
                    ("!=", _) => code.setne(al)?,
                    ("<", true) => code.setl(al)?,
                    ("<=", true) => code.setle(al)?,
                    (">", true) => code.setg(al)?,
                    (">=", true) => code.setge(al)?,
                    ("<", false) => code.setb(al)?,
                    ("<=", false) => code.setbe(al)?,
                    (">", false) => code.seta(al)?,
                    _ => code.setae(al)?,
                }
                return self.flag();
            }
        }
        self.widen(&ty).and_then(|()| value(ty))
    }

    fn float_operation(&mut self, operator: &str, ty: Type) -> Compiled {
        let code = &mut *self.code;
        // `a < b` is `b > a`, which like C's is false for a NaN.
        let (first, second) = if operator.starts_with('<') { (rcx, rax) } else { (rax, rcx) };
        code.movq(xmm0, first)?;
        code.movq(xmm1, second)?;
        match operator {
            "+" => code.addsd(xmm0, xmm1)?,
            "-" => code.subsd(xmm0, xmm1)?,
            "*" => code.mulsd(xmm0, xmm1)?,
            "/" => code.divsd(xmm0, xmm1)?,
            "<" | ">" | "<=" | ">=" | "==" | "!=" => {
                code.ucomisd(xmm0, xmm1)?;
                match operator {
                    "<" | ">" => code.seta(al)?,
                    "<=" | ">=" => code.setae(al)?,
                    "==" => code.sete(al).and_then(|()| code.setnp(cl)).and_then(|()| code.and(al, cl))?,
                    _ => code.setne(al).and_then(|()| code.setp(cl)).and_then(|()| code.or(al, cl))?,
                }
                return self.flag();
            }
            _ => return unfit(NOT_SCALAR),
        }
        self.round_to(&ty).and_then(|()| value(ty))
    }
}
